package work

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"weir/detectors/host"
	"weir/detectors/judge"
	"weir/detectors/payload"
	"weir/detectors/plugin"
	"weir/sensor/config"
	"weir/sensor/fleet/link"
	"weir/sensor/fleet/natstest"
	"weir/sensor/store"
)

var (
	must    = natstest.Must
	patient = Limits{Files: time.Minute, Values: time.Minute}
)

// fake finds each subject that begins with "evil", and gives where it ran as the reason.
type fake struct {
	judge.Detector
	description *plugin.Description
	where       string
	judged      atomic.Int64
	// edit, if set, may wait or spoil the result.
	edit func(context.Context, *host.Result)
}

func scanner(where, model string) *fake {
	return &fake{where: where, description: &plugin.Description{Name: "scanner", Model: model, FileTypes: []string{"*"}, Threats: payload.Threats()}}
}

func transformer(where, model, forest string) *fake {
	return &fake{where: where, description: &plugin.Description{Name: "codebert", Model: model, Reviews: "payload", ReviewsModel: forest, Threats: payload.Threats()}}
}

func (f *fake) Description() *plugin.Description { return f.description }

func (f *fake) Judge(ctx context.Context, batch *plugin.Batch, spooled []*os.File) (result host.Result) {
	look := func(kind plugin.Subject, index int, content []byte) {
		if f.judged.Add(1); bytes.HasPrefix(content, []byte("evil")) {
			result.Findings = append(result.Findings, &plugin.Finding{Subject: kind, Index: uint32(index), Class: f.description.Threats[0].Class, Score: 1, Reasons: []string{f.where}})
		}
	}
	for i, value := range batch.Values {
		look(plugin.Subject_SUBJECT_VALUE, i, value)
	}
	for i, file := range batch.Files {
		content := file.Content
		if spooled[i] != nil {
			content, _ = io.ReadAll(io.NewSectionReader(spooled[i], 0, 4))
		}
		look(plugin.Subject_SUBJECT_FILE, i, content)
	}
	if f.edit != nil {
		f.edit(ctx, &result)
	}
	return result
}

func startWorker(t *testing.T, server *natstest.Server, detectors ...judge.Detector) *link.Link {
	l, said := server.Link(), new(natstest.Lines)
	w := &Worker{Detectors: detectors, Slots: 2, Disk: store.Disk(t.TempDir()), Served: new(Served), Ready: func() { said.Warn("ready") }, Warn: said.Warn}
	l.Each(t.Context(), w.Serve)
	said.Await(t, "ready")
	return l
}

type sensor struct {
	*Client
	t      *testing.T
	seated judge.Detector
	said   natstest.Lines
}

// startSensor asks the last of the detectors that are seated.
func startSensor(t *testing.T, server *natstest.Server, limits Limits, settings config.Detectors, local ...judge.Detector) *sensor {
	s := &sensor{t: t}
	s.Client = NewClient(t.Context(), server.Link(), limits, s.said.Warn)
	seated := s.Seat(local, &settings)
	s.seated = seated[len(seated)-1]
	return s
}

func fileSensor(t *testing.T, server *natstest.Server, model string) *sensor {
	return startSensor(t, server, patient, config.Detectors{}, scanner("sensor", model))
}

func found(result host.Result) string {
	var all []string
	for _, f := range result.Findings {
		all = append(all, fmt.Sprint(f.Index, " by ", f.Reasons[0]))
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

func fileOf(content string) *plugin.File {
	sum := sha256.Sum256([]byte(content))
	return &plugin.File{MediaType: "text/plain", Size: uint64(len(content)), Sha256: sum[:], Content: []byte(content)}
}

func (s *sensor) wantFiles(want string, contents ...string) {
	s.t.Helper()
	batch, spooled := &plugin.Batch{}, make([]*os.File, len(contents))
	for i, content := range contents {
		if batch.Files = append(batch.Files, fileOf(content)); len(content) > 2<<20 {
			spooled[i], _ = store.Disk(s.t.TempDir()).Create()
			_, _ = spooled[i].WriteString(content)
			batch.Files[i].Content = nil
			defer spooled[i].Close()
		}
	}
	if got := found(s.seated.Judge(s.t.Context(), batch, spooled)); got != want {
		s.t.Errorf("got %q, want %q; %s", got, want, &s.said)
	}
}

func wantNothingLeft(t *testing.T, server *natstest.Server) {
	t.Helper()
	session := server.Dial()
	natstest.Until(t, "the server holds no job and no file", func() bool {
		queue, err := session.Work.Info(session)
		must(t, err)
		files, err := session.Files.Status(session)
		must(t, err)
		return queue.State.Msgs == 0 && files.Size() < 4<<10
	})
}

func TestAFileIsJudgedOnceForTheFleetAndAgainByAnotherModel(t *testing.T) {
	t.Parallel()
	server, first := natstest.Start(t), scanner("worker", "1")
	// Slow enough for both sensors to ask at once.
	first.edit = func(context.Context, *host.Result) { time.Sleep(100 * time.Millisecond) }
	contents := []string{"good", "evil", "evil" + strings.Repeat(".", 1<<20), "evil" + strings.Repeat(".", 3<<20)}
	const want = "1 by worker, 2 by worker, 3 by worker"
	worker := startWorker(t, server, first)
	var both sync.WaitGroup
	for _, s := range []*sensor{fileSensor(t, server, "1"), fileSensor(t, server, "1")} {
		both.Go(func() { s.wantFiles(want, contents...) })
	}
	both.Wait()
	wantNothingLeft(t, server)

	worker.Close()
	late := fileSensor(t, server, "1")
	late.wantFiles(want+", 4 by sensor", append(contents, "evil and new")...)
	if counts := late.Counts(); first.judged.Load() != 4 || counts != (Counts{SharedFiles: 4, LocalFiles: 1}) {
		t.Errorf("%d files were judged; %+v", first.judged.Load(), counts)
	}

	startWorker(t, server, scanner("newer", "2"))
	fileSensor(t, server, "2").wantFiles("0 by newer", "evil")
	older := fileSensor(t, server, "1")
	older.wantFiles("0 by sensor", "evil and new")
	older.said.Await(t, "other models or settings (here 1, there 2)")
}

func TestASensorJudgesWhatWorkersGetWrong(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	for name, spoil := range map[string]func(*host.Result){
		"index":  func(r *host.Result) { r.Findings[0].Index = 7 },
		"class":  func(r *host.Result) { r.Findings[0].Class = "unheard of" },
		"score":  func(r *host.Result) { r.Findings[0].Score = 2 },
		"remark": func(r *host.Result) { r.Remarks = []*plugin.Remark{{NotInspected: "\x1b[2J"}} },
		"crash":  func(r *host.Result) { *r = host.Result{Failed: []host.Failure{{Reason: host.Crashed}}} },
	} {
		broken := scanner("worker", name)
		broken.edit = func(_ context.Context, r *host.Result) { spoil(r) }
		startWorker(t, server, broken)
		for range 2 {
			fileSensor(t, server, name).wantFiles("0 by sensor", "evil")
		}
		if broken.judged.Load() != 1 {
			t.Errorf("%s: the worker judged the file %d times", name, broken.judged.Load())
		}
	}
}

func TestNoSensorCanClearAFileWithOtherContent(t *testing.T) {
	t.Parallel()
	server, honest := natstest.Start(t), scanner("worker", "1")
	startWorker(t, server, honest)
	session, fingerprint := server.Dial(), fingerprintOf(honest.description)
	jobOn := func(batch *plugin.Batch, kind plugin.Subject) *job {
		return newJob(fingerprint, host.Select(batch, nil, kind, 0, 1))
	}
	evil := jobOn(&plugin.Batch{Files: []*plugin.File{fileOf("evil")}}, plugin.Subject_SUBJECT_FILE)
	good := jobOn(&plugin.Batch{Files: []*plugin.File{fileOf("good")}}, plugin.Subject_SUBJECT_FILE)
	value := jobOn(&plugin.Batch{Values: [][]byte{{'a'}}, Places: []plugin.Place{0}}, plugin.Subject_SUBJECT_VALUE)
	for _, j := range []*job{evil, good, value} {
		_, err := session.JetStream.PublishMsg(session, &nats.Msg{
			Subject: queueOf(fingerprint) + evil.key, Header: nats.Header{headHeader: {strconv.Itoa(j.head)}}, Data: slices.Concat(j.data[:j.head], []byte("good")),
		})
		must(t, err)
		wantNothingLeft(t, server)
	}
	if fileSensor(t, server, "1").wantFiles("0 by worker", "evil"); honest.judged.Load() != 1 {
		t.Errorf("the worker judged %d files", honest.judged.Load())
	}
}

func TestAFileThatKillsWorkersIsNotHandedOutForEver(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	var deaths atomic.Int64
	for range 4 {
		var own atomic.Pointer[link.Link]
		mortal := scanner("worker", "1")
		mortal.edit = func(context.Context, *host.Result) {
			deaths.Add(1)
			go own.Load().Close()
			natstest.Until(t, "the worker is dead", func() bool { return own.Load().Session() == nil })
		}
		own.Store(startWorker(t, server, mortal))
	}
	for range 2 {
		fileSensor(t, server, "1").wantFiles("0 by sensor", "evil")
	}
	if wantNothingLeft(t, server); deaths.Load() != attempts {
		t.Errorf("%d workers died", deaths.Load())
	}
}

func TestASensorWaitsOnlyOnceForWorkersThatHang(t *testing.T) {
	t.Parallel()
	server, hanging := natstest.Start(t), scanner("worker", "1")
	hanging.edit = func(ctx context.Context, _ *host.Result) { <-ctx.Done() }
	startWorker(t, server, hanging)
	s := startSensor(t, server, Limits{Files: time.Second}, config.Detectors{}, scanner("sensor", "1"))
	s.wantFiles("0 by sensor, 1 by sensor", "evil", "evil"+strings.Repeat(".", 3<<20), "good", "fine")
	s.said.Await(t, "no answer came within 1s")
	s.Close()
	sent := s.Counts().SentBytes
	if s.wantFiles("0 by sensor", "evil again"); s.Counts().SentBytes != sent {
		t.Error("the workers were asked again at once")
	}
	wantNothingLeft(t, server)
}

func TestASensorStopsWaitingWhenTheServerGoes(t *testing.T) {
	t.Parallel()
	server, last := natstest.Start(t), scanner("worker", "1")
	last.edit = func(context.Context, *host.Result) { server.Stop() }
	worker := startWorker(t, server, last)
	s := fileSensor(t, server, "1")
	s.wantFiles("0 by sensor", "evil")
	s.wantFiles("0 by sensor", "evil again")
	if worker.Close(); s.said.String() != "" {
		t.Errorf("the workers were blamed: %s", &s.said)
	}
}

func TestTheWorkersTransformerStandsInForTheBuiltInOne(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	startWorker(t, server, transformer("student", "small", "forest"))
	startWorker(t, server, transformer("gpu", "full", "forest"))
	startWorker(t, server, transformer("misfit", "full", "another forest"))
	batch := &plugin.Batch{Values: slices.Repeat([][]byte{[]byte("good")}, 200), Places: make([]plugin.Place, 200)}
	batch.Values[3], batch.Values[150] = []byte("evil"), []byte("evil too")
	forest := func(model string) *fake {
		return &fake{description: &plugin.Description{Name: "payload", Model: model}}
	}
	for name, c := range map[string]struct {
		bundle    string
		local     []judge.Detector
		by, model string
	}{
		"built in":       {"", []judge.Detector{forest("forest"), transformer("sensor", "small", "forest")}, "gpu", "full"},
		"no runtime":     {"", []judge.Detector{forest("forest")}, "gpu", "full"},
		"same bundle":    {"mine", []judge.Detector{forest("forest"), transformer("sensor", "small", "forest")}, "student", "small"},
		"bundle its own": {"mine", []judge.Detector{forest("forest"), transformer("sensor", "own", "forest")}, "sensor", ""},
		"forest its own": {"", []judge.Detector{forest("own"), transformer("sensor", "small", "own")}, "sensor", ""},
	} {
		settings := config.Detectors{CodeBERT: config.Transformer{Model: config.Model{Enabled: true, Bundle: c.bundle}}}
		s := startSensor(t, server, patient, settings, c.local...)
		natstest.Until(t, "all workers are known", func() bool { return s.Workers() == 3 })
		result := s.seated.Judge(t.Context(), batch, nil)
		if want := "150 by " + c.by + ", 3 by " + c.by; found(result) != want || result.By.GetModel() != c.model {
			t.Errorf("%s: got %s with model %q", name, found(result), result.By.GetModel())
		}
	}
}

func FuzzMessages(f *testing.F) {
	d := scanner("", "1").description
	batch := &plugin.Batch{Files: []*plugin.File{fileOf("evil")}}
	part := host.Select(batch, nil, plugin.Subject_SUBJECT_FILE, 0, 1)
	answer, _ := encodeAnswer(host.Result{Findings: []*plugin.Finding{{Subject: plugin.Subject_SUBJECT_FILE, Class: d.Threats[0].Class}}})
	f.Add(answer)
	f.Add(newJob("f", part).data)
	f.Fuzz(func(t *testing.T, message []byte) {
		new(Roster).note("worker", message)
		for _, key := range []string{"values", fileKey("f", message)} {
			if sent, err := parseHead("f", key, message); err == nil && (len(sent.Files) > 0) == (len(sent.Values) > 0) {
				t.Errorf("a job has %d files and %d values", len(sent.Files), len(sent.Values))
			}
		}
		var result host.Result
		if judgement, err := decodeAnswer(message); err == nil && judgement != nil && part.Admit(judgement, d, &result) == nil {
			if slices.ContainsFunc(result.Findings, func(f *plugin.Finding) bool { return f.Subject != plugin.Subject_SUBJECT_FILE || f.Index != 0 }) {
				t.Errorf("admitted %v", result.Findings)
			}
		}
	})
}
