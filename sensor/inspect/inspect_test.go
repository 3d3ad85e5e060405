package inspect_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"weir/detectors/files"
	"weir/detectors/header/headertest"
	"weir/detectors/plugin"
	"weir/reassembly/carve"
	"weir/reassembly/subject"
	"weir/sensor/config"
	"weir/sensor/inspect"
)

// TestMain lets the test binary play the detector of files, and a user's plugin.
func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case "detector":
		plugin.ServeFunc(func() (plugin.Detector, error) {
			return files.New(files.Options{Bundles: map[string]string{"header": ""}, Open: []string{"zip"}})
		})
	case "witness":
		plugin.Serve(witness{os.Args[2]})
	}
	os.Exit(m.Run())
}

// witness notes each text that it is shown in a diary, and does what the text says.
type witness struct{ diary string }

func (witness) Describe() *plugin.Description {
	return &plugin.Description{
		Name: "witness", FileTypes: []string{"text/plain", "application/x-dosexec"}, Values: plugin.Values_VALUES_ALL, ReadsEarlier: true,
		Stateful: os.Getenv("STATEFUL") != "",
		Threats:  []*plugin.Threat{{Class: "evil", Sid: 1, Signature: "Evil", Category: "Test", Severity: 2}},
	}
}

func (w witness) Judge(ctx context.Context, batch *plugin.Batch) (findings []*plugin.Finding, _ error) {
	for i := range batch.Values {
		findings = append(findings, &plugin.Finding{Index: uint32(i), Class: "evil", Score: 0.2, Threshold: 0.5})
	}
	found := func(index int, reason string) {
		findings = append(findings, &plugin.Finding{Subject: plugin.Subject_SUBJECT_FILE, Index: uint32(index), Class: "evil", Score: 1, Reasons: []string{reason}})
	}
	for _, earlier := range batch.Earlier {
		found(int(earlier.Index), "after "+earlier.Part)
	}
	diary, err := os.OpenFile(w.diary, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer diary.Close()
	for i, file := range batch.Files {
		verb, _, _ := strings.Cut(string(file.Content), " ")
		if file.MediaType == "text/plain" {
			fmt.Fprintf(diary, "%s\n", file.Content)
		}
		switch verb {
		case "evil":
			found(i, "evil")
		case "kill":
			panic("killed")
		case "sealed":
			plugin.NotInspected(ctx, i, "witness.sealed")
		case "shout":
			plugin.NotInspected(ctx, i, "Not\na name")
		case "dear":
			plugin.Worked(ctx, i, 20<<20)
		case "box", "trap", "endless", "hollow":
			plugin.HasMembers(ctx, i)
		}
	}
	return findings, nil
}

func (witness) Unpack(_ context.Context, file *plugin.File, members *plugin.Members) error {
	verb, rest, _ := strings.Cut(string(file.Content), " ")
	err := members.Add(verb, strings.NewReader(rest))
	if verb == "trap" {
		os.Exit(3)
	}
	if verb == "hollow" {
		return members.Worked(100 << 20)
	}
	for verb == "endless" && err == nil {
		err = members.Add(verb, bytes.NewReader(make([]byte, 1<<20)))
	}
	return err
}

type bench struct {
	*inspect.Inspector
	t     *testing.T
	diary string
}

func open(t *testing.T, change func(*config.Config)) *bench {
	t.Helper()
	t.Parallel()
	folder, c, off := t.TempDir(), config.Default(), config.Model{}
	b := &bench{t: t, diary: filepath.Join(folder, "diary")}
	c.LogDir, c.Hashes.Database, c.Detectors.Payload = folder, filepath.Join(folder, "none.db"), off
	c.Detectors.Behaviour.Enabled = false
	c.Detectors.Files = config.FileModels{Enabled: true, Open: []string{"zip"}, Header: config.Model{Enabled: true}}
	c.Detectors.Plugins = []config.Plugin{{Command: []string{os.Args[0], "witness", b.diary}, Env: []string{"GORACE=atexit_sleep_ms=0"}}}
	if change != nil {
		change(c)
	}
	var err error
	if b.Inspector, err = inspect.Open(t.Context(), c, func(line string) { t.Log(line) }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b
}

func (b *bench) file(content string) *subject.File {
	writer := carve.New(b.CarveOptions(nil)).Open()
	_, _ = io.WriteString(writer, content)
	file, _ := writer.Close("name", "")
	return file
}

// expect judges files in one batch, and compares each one's evidence and problems.
func (b *bench) expect(level inspect.Shedding, want string, contents ...string) {
	b.t.Helper()
	batch := b.NewBatch()
	batch.Shed(level)
	var tickets []inspect.Ticket
	for _, content := range contents {
		tickets = append(tickets, batch.AddFile(b.file(content)))
	}
	batch.Judge(b.t.Context())
	var verdicts []string
	for _, ticket := range tickets {
		var words []string
		alerts, problems := batch.Verdict(ticket)
		for _, alert := range alerts {
			for _, e := range alert.Evidence {
				if words = append(words, strings.Join(append(e.Member, e.Detector), ">")); e.Detector == "witness" {
					words = append(words, e.Reasons...)
				}
			}
		}
		verdicts = append(verdicts, strings.Join(append(words, problems...), " "))
	}
	if got := strings.Join(verdicts, "; "); got != want {
		b.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func (b *bench) timesSeen(content string) int {
	diary, _ := os.ReadFile(b.diary)
	return strings.Count("\n\n"+strings.ReplaceAll(string(diary), "\n", "\n\n"), "\n"+content+"\n")
}

func zipped(contents ...string) string {
	var out strings.Builder
	w := zip.NewWriter(&out)
	for i, content := range contents {
		entry, _ := w.Create(fmt.Sprint(i))
		_, _ = io.WriteString(entry, content)
	}
	w.Close()
	return out.String()
}

func TestAHashIsJudgedOnce(t *testing.T) {
	b := open(t, nil)
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() { b.expect(0, "witness evil; ; witness evil; witness.sealed", "evil", "fine", "evil", "sealed") })
	}
	workers.Wait()
	b.expect(0, "1>witness evil", zipped("fine", "evil", "new", "new"))
	for _, content := range []string{"evil", "fine", "sealed", "new"} {
		if times := b.timesSeen(content); times != 1 {
			t.Errorf("%s was judged %d times", content, times)
		}
	}
}

func TestAFileThatKillsADetectorIsNotTriedAgain(t *testing.T) {
	b := open(t, func(c *config.Config) { c.Detectors.Plugins[0].Env = append(c.Detectors.Plugins[0].Env, "STATEFUL=1") })
	b.expect(0, "0>witness evil detector.crashed", zipped("evil", "kill"))
	b.expect(0, "detector.crashed", "trap fine")
	restarts := func() uint64 { b.expect(0, "", "fine"); return b.Detectors()[1].Stats().Restarts }
	before := restarts()
	b.expect(0, "detector.crashed; witness evil; detector.crashed; detector.crashed", "kill", "evil", zipped("kill"), "trap fine")
	if after := restarts(); before == 0 || after != before {
		t.Errorf("%d restarts, then %d", before, after)
	}
}

func TestPluginsGiveAndGetMembersAndReadEarlierFindings(t *testing.T) {
	b := open(t, nil)
	b.expect(0, "0>box>box>witness evil; archive.too_large; detector.bad_finding", zipped("box box evil"), "endless", "shout")
	b.expect(0, "archive.too_deep", strings.Repeat("box ", 9)+"evil")
	// What was too deep there is not too deep here.
	b.expect(0, strings.Repeat("box>", 8)+"witness evil", strings.Repeat("box ", 8)+"evil")
	b.expect(0, "0>header 0>witness after header", zipped(string(headertest.Suspect(nil))))
	if models := b.Models(); !slices.Equal(models, []string{"header", "witness"}) {
		t.Error(models)
	}
}

func TestWorkOnMembersIsBoundedWhateverIsRemembered(t *testing.T) {
	b := open(t, nil)
	var dear []string
	for i := range 16 {
		dear = append(dear, fmt.Sprint("dear ", i))
	}
	b.expect(inspect.ShedNothing, "archive.too_costly", zipped(append(dear, "evil first")...))
	b.expect(inspect.ShedNothing, "archive.too_costly", zipped(append(dear, "evil second")...))
	b.expect(inspect.ShedNothing, "8>witness evil", zipped(append(dear[:8], "evil third")...))
	b.expect(inspect.ShedNothing, "archive.too_costly", zipped("hollow 1", "hollow 2", "box evil"))
}

func TestEvidenceOnOneFileIsBounded(t *testing.T) {
	var contents, want []string
	for i := range 30 {
		if contents = append(contents, fmt.Sprint("evil ", i)); i < 8 {
			want = append(want, fmt.Sprintf("%d>witness evil", i))
		}
	}
	open(t, nil).expect(0, strings.Join(want, " "), zipped(contents...))
}

func TestListsApplyToMembersAndWhileShedding(t *testing.T) {
	list := func(content string) []string {
		path := filepath.Join(t.TempDir(), "list")
		if err := os.WriteFile(path, fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(content))), 0o600); err != nil {
			t.Fatal(err)
		}
		return []string{path}
	}
	b := open(t, func(c *config.Config) { c.Hashes.Block, c.Hashes.Allow = list("listed"), list("box evil") })
	b.expect(0, "; 1>hashes; witness evil", zipped("box evil"), zipped("fine", "listed"), "evil known")
	for _, level := range []inspect.Shedding{inspect.ShedFiles, inspect.ShedAll} {
		b.expect(level, "shed.file; witness evil; ", "evil new", "evil known", "box evil")
	}
	b.expect(inspect.ShedReviews, "witness evil; hashes", "evil new", "listed")
	for content, want := range map[string]bool{"listed": true, "box evil": false, "fine": false} {
		if file := b.file(content); b.Listed(file.SHA256[:], nil, nil, file.Size) != want {
			t.Errorf("Listed(%s) is not %v", content, want)
		}
	}
}

func TestScoresBelowTheThresholdAreKeptOnRequest(t *testing.T) {
	b := open(t, nil)
	b.KeepDoubts()
	for range 2 {
		batch := b.NewBatch()
		ticket := batch.AddText([]byte("doubtful"))
		batch.Judge(t.Context())
		if alerts, _ := batch.Verdict(ticket); alerts != nil || len(batch.Findings(ticket)) != 1 || batch.Findings(ticket)[0].Score != 0.2 {
			t.Errorf("%v %v", alerts, batch.Findings(ticket))
		}
	}
}
