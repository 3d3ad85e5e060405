package host_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"weir/detectors/host"
	"weir/detectors/plugin"
)

var self, _ = os.Executable()

// TestMain lets the test binary play the other processes too, by its first argument.
func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case "detector":
		plugin.ServeFunc(openFake)
	case "sensor":
		playSensor(os.Args[2:])
	default:
		// These tests mostly wait, so more of them than there are cores can run at once.
		if err := flag.Set("test.parallel", "6"); err != nil {
			panic(err)
		}
		goleak.VerifyTestMain(m)
	}
}

// fake is a detector that does what each value tells it to. Its environment may hold:
//
//	DESCRIPTION  fields, in text format, that override those of its description
//	SWITCH       a file; while it exists, its content is "refuse", "rename", or an order for every value
type fake struct{ description *plugin.Description }

func switched() string {
	content, _ := os.ReadFile(os.Getenv("SWITCH"))
	return string(content)
}

func openFake() (plugin.Detector, error) {
	description := &plugin.Description{
		Name: "fake", Model: strconv.Itoa(os.Getpid()), Values: plugin.Values_VALUES_ALL, FileTypes: []string{"*"},
		Threats: []*plugin.Threat{{Class: "evil", Sid: 1, Signature: "Evil", Category: "Test", Severity: 2}},
	}
	override := new(plugin.Description)
	if err := prototext.Unmarshal([]byte(os.Getenv("DESCRIPTION")), override); err != nil {
		return nil, err
	}
	proto.Merge(description, override)
	switch switched() {
	case "dawdle":
		time.Sleep(time.Hour)
	case "refuse":
		return nil, errors.New("the model\ndoes not load")
	case "rename":
		description.Name = "other"
	}
	return fake{description}, nil
}

func (f fake) Describe() *plugin.Description { return f.description }

func (fake) Judge(ctx context.Context, batch *plugin.Batch) ([]*plugin.Finding, error) {
	var findings []*plugin.Finding
	found := func(kind plugin.Subject, index int, reason string) *plugin.Finding {
		finding := &plugin.Finding{Subject: kind, Index: uint32(index), Class: "evil", Score: 1, Reasons: []string{reason}}
		findings = append(findings, finding)
		return finding
	}
	for i, file := range batch.Files {
		digest, err := digestFile(ctx, file)
		if err != nil {
			return nil, err
		}
		found(plugin.Subject_SUBJECT_FILE, i, digest)
	}
	for i, request := range batch.Requests {
		found(plugin.Subject_SUBJECT_REQUEST, i, string(request.Target))
	}
	for _, earlier := range batch.Earlier {
		found(earlier.Subject, int(earlier.Index), earlier.Class+" at "+batch.Places[earlier.Index].String())
	}
	always := switched()
	for i, value := range batch.Values {
		if always != "" {
			value = []byte(always)
		}
		if order, ok := bytes.CutPrefix(value, []byte("!")); ok {
			err := obey(string(order), func(reason string) *plugin.Finding { return found(plugin.Subject_SUBJECT_VALUE, i, reason) })
			if err != nil {
				return nil, err
			}
		}
	}
	return findings, nil
}

var oneAtATime sync.Mutex

func obey(order string, found func(reason string) *plugin.Finding) error {
	verb, argument, _ := strings.Cut(order, " ")
	switch verb {
	case "find":
		found(argument)
	case "crash":
		fmt.Fprintln(os.Stderr, "last words")
		os.Exit(3)
	case "panic":
		panic("boom")
	case "hang":
		select {}
	case "freeze":
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		select {}
	case "error":
		return errors.New("cannot")
	case "work":
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		duration, err := time.ParseDuration(argument)
		time.Sleep(duration)
		return err
	case "print":
		fmt.Println(argument)
	case "index":
		found("").Index = 1 << 20
	case "subject":
		found("").Subject = 9
	case "class":
		found("").Class = "other"
	case "score":
		found("").Score = math.NaN()
	case "threshold":
		found("").Threshold = 1.5
	case "span":
		found("").End = 6
	case "flood":
		for range 65 {
			found("")
		}
	case "wordy":
		found("").Reasons = slices.Repeat([]string{"a" + strings.Repeat("é", 500)}, 100)
	}
	return nil
}

func digestFile(ctx context.Context, file *plugin.File) (string, error) {
	content, err := file.Open(ctx)
	if err != nil {
		return "", err
	}
	if file.MediaType == "test/crash" {
		os.Exit(3)
	}
	if outer, _, _ := content.Outer(); file.Handle != 0 {
		if _, err := outer.(*os.File).WriteAt([]byte("x"), 0); err == nil {
			return "", errors.New("the descriptor is writable")
		}
	}
	return digest(content)
}

func digest(content io.Reader) (string, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, content)
	return fmt.Sprintf("%d %x", size, hash.Sum(nil)), err
}

// fakeSpec runs the fake. Without GORACE, each exit under the race detector takes a second.
func fakeSpec(env ...string) host.Spec {
	return host.Spec{Command: []string{self, "detector"}, Env: append(env, "GORACE=atexit_sleep_ms=0")}
}

func start(tb testing.TB, spec host.Spec) *host.Detector {
	tb.Helper()
	detector, err := host.Start(tb.Context(), spec)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { detector.Close() })
	return detector
}

// pid returns the process number of the fake, which gives it as its model.
func pid(detector *host.Detector) int {
	number, _ := strconv.Atoi(detector.Description().Model)
	return number
}

func values(texts ...string) *plugin.Batch {
	batch := new(plugin.Batch)
	for _, text := range texts {
		batch.Values = append(batch.Values, []byte(text))
		batch.Places = append(batch.Places, plugin.Place_PLACE_QUERY)
	}
	return batch
}

// expect checks a result against lines such as "VALUE 3 reason" and "FILE 0 detector.crashed".
func expect(t *testing.T, result host.Result, want ...string) {
	t.Helper()
	var got []string
	add := func(kind plugin.Subject, index uint32, text string) {
		got = append(got, fmt.Sprintf("%s %d %s", strings.TrimPrefix(kind.String(), "SUBJECT_"), index, text))
	}
	for _, finding := range result.Findings {
		add(finding.Subject, finding.Index, strings.Join(finding.Reasons, ","))
	}
	for _, failure := range result.Failed {
		add(failure.Subject, failure.Index, failure.Reason)
	}
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

// transcript collects what reaches Spec.Log.
type transcript struct {
	mu    sync.Mutex
	lines []string
}

func (r *transcript) add(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, line)
}

func (r *transcript) all() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lines)
}

func (r *transcript) await(t *testing.T, line string) {
	t.Helper()
	eventually(t, "the log has "+line, func() bool { return slices.Contains(r.all(), line) })
}
