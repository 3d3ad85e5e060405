package host_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/detectors/host"
)

func TestJudge(t *testing.T) {
	detector := start(t, fakeSpec())
	expect(t, detector.Judge(t.Context(), values("clean", "!find a", "", "!find b"), nil), "VALUE 1 a", "VALUE 3 b")
	expect(t, detector.Judge(t.Context(), values(), nil))
	stats := detector.Stats()
	if want := (host.Stats{Batches: 1, Subjects: 4, Busy: stats.Busy}); stats != want || stats.Busy <= 0 {
		t.Errorf("stats are %+v", stats)
	}
}

func TestStartSaysWhyItFailed(t *testing.T) {
	refuse := newSwitch(t)
	refuse.set("refuse")
	script := func(text string) host.Spec { return host.Spec{Command: []string{"sh", "-c", text}} }
	described := func(text string) host.Spec { return fakeSpec("DESCRIPTION=" + text) }
	threat := func(text string) host.Spec {
		return described(`threats { signature: "s" category: "c" ` + text + ` }`)
	}
	for want, spec := range map[string]host.Spec{
		"has no command":                          {},
		"no such file or directory":               {Command: []string{"/no/such/detector"}},
		"did not start: the model does not load":  refuse.spec(),
		"no module named x (exit status 1)":       script("echo trace >&2; printf 'no module named x' >&2; exit 1"),
		"panic: boom (exit status 2)":             script("printf 'panic: boom\nstack\n' >&2; exit 2"),
		"without answering as a detector":         script("true"),
		"incompatible API version":                script("echo '1|2|unix|none|grpc'; sleep 60"),
		"listens on tcp":                          script("echo '1|1|tcp|none|grpc'; sleep 60"),
		`name "My Detector"`:                      described(`name: "My Detector"`),
		"model is not":                            described(`model: "\033[2J"`),
		"values is 7":                             described(`values: 7`),
		`reviews "fake"`:                          described(`reviews: "fake"`),
		`file type "image/*"`:                     described(`file_types: "image/*"`),
		"severity is 5":                           threat(`class: "x" sid: 2 severity: 5`),
		"it has no sid":                           threat(`class: "x" severity: 1`),
		`"x": an earlier threat has the same`:     threat(`class: "x" sid: 1 severity: 1`),
		`"evil": an earlier threat has the same`:  threat(`class: "evil" sid: 2 severity: 1`),
		"class, signature and category must each": threat(`sid: 2 severity: 1`),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			detector, err := host.Start(t.Context(), spec)
			if err == nil {
				detector.Close()
			}
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

func TestStartEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := host.Start(ctx, host.Spec{Command: []string{"sleep", "600"}}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the error is %v", err)
	}
}

func TestDetectorOutlivesTheContextOfItsStart(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	detector, err := host.Start(ctx, fakeSpec())
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	defer detector.Close()
	expect(t, detector.Judge(t.Context(), values("!work 50ms", "!find a"), nil), "VALUE 1 a")
	expectRestarts(t, detector, 0)
}

func TestStartLeavesNothingInAnyTemporaryFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"short", strings.Repeat("long", 30)} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		t.Setenv("TMPDIR", dir)
		expect(t, start(t, fakeSpec()).Judge(t.Context(), values("!find a"), nil), "VALUE 0 a")
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("%s holds %v, %v", dir, left, err)
		}
	}
}

func TestBadFindingsFailOnlyTheirSubject(t *testing.T) {
	detector := start(t, fakeSpec())
	for _, order := range []string{"!index", "!subject", "!class", "!score", "!threshold", "!span", "!flood"} {
		expect(t, detector.Judge(t.Context(), values("!find a", order, "!find b"), nil),
			"VALUE 0 a", "VALUE 1 "+host.BadFinding, "VALUE 2 b")
	}
	expectRestarts(t, detector, 0)
}

func TestOddReasonsDoNotCostTheFinding(t *testing.T) {
	trimmed := slices.Repeat([]string{"a" + strings.Repeat("é", 99)}, 16)
	expect(t, start(t, fakeSpec()).Judge(t.Context(), values("!wordy", "!find a\xffb"), nil),
		"VALUE 0 "+strings.Join(trimmed, ","), "VALUE 1 a\uFFFDb")
}

func TestAnswerOverTheLimitArrivesInParts(t *testing.T) {
	batch := values(slices.Repeat([]string{"!wordy"}, 50)...) // 5 MB
	if result := start(t, fakeSpec()).Judge(t.Context(), batch, nil); len(result.Findings) != 50 || len(result.Failed) > 0 {
		t.Errorf("%d findings, and failures %v", len(result.Findings), result.Failed)
	}
}

func TestOutputIsPrintableAndBounded(t *testing.T) {
	var log transcript
	spec := fakeSpec()
	spec.Command = append([]string{"sh", "-c", `echo before the handshake; exec "$@"`, "sh"}, spec.Command...)
	spec.Log = log.add
	detector := start(t, spec)
	expect(t, detector.Judge(t.Context(), values(
		"!print \x1b[2J\xff\ta\rb\u202e",
		"!print "+strings.Repeat("x", 1<<20),
		"!print "+strings.Repeat("more\n", 1000),
	), nil))
	detector.Close()

	want := []string{"before the handshake", `\x1b[2J\xff a b\u202e`, strings.Repeat("x", 1000)}
	want = append(want, slices.Repeat([]string{"more"}, 97)...)
	want = append(want, "too much output: the rest of this minute's is left out")
	if got := log.all(); !slices.Equal(got, want) {
		t.Errorf("the log is %q", got)
	}
}

func expectRestarts(t *testing.T, detector *host.Detector, want uint64) {
	t.Helper()
	if got := detector.Stats().Restarts; got != want {
		t.Errorf("%d restarts, want %d", got, want)
	}
}

// faultSwitch changes the behaviour of a fake from outside.
type faultSwitch struct {
	t    *testing.T
	path string
}

func newSwitch(t *testing.T) faultSwitch { return faultSwitch{t, filepath.Join(t.TempDir(), "switch")} }

func (s faultSwitch) spec() host.Spec { return fakeSpec("SWITCH=" + s.path) }

func (s faultSwitch) set(position string) {
	if err := os.WriteFile(s.path, []byte(position), 0o600); err != nil {
		s.t.Fatal(err)
	}
}
