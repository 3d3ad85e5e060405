package host_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"weir/detectors/host"
	"weir/detectors/plugin"
)

// Long enough that a busy machine does not pass for a hang.
const shortDeadline = 500 * time.Millisecond

// poisoned returns a batch of n values that each give a finding, but for those at the given
// indexes, which hold order; and the result to expect.
func poisoned(n int, order, reason string, indexes ...int) (_ *plugin.Batch, want []string) {
	texts := make([]string, n)
	for i := range texts {
		outcome := fmt.Sprint("v", i)
		texts[i] = "!find " + outcome
		if slices.Contains(indexes, i) {
			texts[i], outcome = order, reason
		}
		want = append(want, fmt.Sprintf("VALUE %d %s", i, outcome))
	}
	return values(texts...), want
}

func TestOnlyTheGuiltySubjectFails(t *testing.T) {
	for _, c := range []struct {
		order, reason string
		deadline      time.Duration
		restarts      uint64
	}{
		{"!crash", host.Crashed, 0, 4},
		{"!panic", host.Crashed, 0, 4},
		{"!error", host.Errored, 0, 0},
		{"!hang", host.Timeout, shortDeadline, 2},
		{"!freeze", host.Timeout, shortDeadline, 2},
	} {
		t.Run(c.order, func(t *testing.T) {
			t.Parallel()
			spec := fakeSpec()
			spec.Deadline = c.deadline
			detector := start(t, spec)
			batch, want := poisoned(200, c.order, c.reason, 77)
			expect(t, detector.Judge(t.Context(), batch, nil), want...)
			expectRestarts(t, detector, c.restarts)
			if stats := detector.Stats(); stats.Failures != 1 || stats.Subjects != 200 {
				t.Errorf("stats are %+v", stats)
			}
		})
	}
}

func TestConcurrentBatchesLoseNothing(t *testing.T) {
	t.Parallel()
	detector := start(t, fakeSpec())
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for round := range 20 {
				batch, want := poisoned(30, "", "")
				if round == 2*caller && caller%2 == 0 {
					batch, want = poisoned(30, "!crash", host.Crashed, caller)
				}
				expect(t, detector.Judge(t.Context(), batch, nil), want...)
			}
		})
	}
	callers.Wait()
}

func TestGuiltySubjectsSideBySideDoNotHideTheRest(t *testing.T) {
	t.Parallel()
	var indexes []int
	for i := range 30 {
		indexes = append(indexes, i)
	}
	batch, want := poisoned(200, "!crash", host.Crashed, indexes...)
	expect(t, start(t, fakeSpec()).Judge(t.Context(), batch, nil), want...)
}

func TestOneHostileBatchDoesNotTakeTheDetectorAway(t *testing.T) {
	t.Parallel()
	detector := start(t, fakeSpec())
	result := detector.Judge(t.Context(), values(slices.Repeat([]string{"!crash"}, 5000)...), nil)
	if len(result.Failed) != 5000 {
		t.Errorf("%d subjects failed", len(result.Failed))
	}
	expect(t, detector.Judge(t.Context(), values("!find a"), nil), "VALUE 0 a")
	expectRestarts(t, detector, 17)
}

func TestPartsKeepPlacesRequestsAndEarlierFindings(t *testing.T) {
	t.Parallel()
	batch := values("a", "b", "!error", "c", "d")
	batch.Places[4] = plugin.Place_PLACE_COOKIE
	batch.Requests = []*plugin.Request{{Target: []byte("/x")}, {Target: []byte("/y")}}
	batch.Earlier = []*plugin.Finding{{Index: 4, Class: "sqli"}, {Index: 2, Class: "xxe"}, {Index: 1, Class: "xss"}}
	before := proto.CloneOf(batch)
	expect(t, start(t, fakeSpec()).Judge(t.Context(), batch, nil),
		"VALUE 1 xss at PLACE_QUERY", "VALUE 2 "+host.Errored, "VALUE 4 sqli at PLACE_COOKIE", "REQUEST 0 /x", "REQUEST 1 /y")
	if !proto.Equal(batch, before) {
		t.Errorf("the batch changed to %v", batch)
	}
}

func TestKilledDetectorIsReplaced(t *testing.T) {
	t.Parallel()
	var log transcript
	spec := fakeSpec()
	spec.Log = log.add
	detector := start(t, spec)
	if err := syscall.Kill(pid(detector), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	expect(t, detector.Judge(t.Context(), values("!find a"), nil), "VALUE 0 a")
	expectRestarts(t, detector, 1)
	log.await(t, "started again after: signal: killed")

	expect(t, detector.Judge(t.Context(), values("!crash"), nil), "VALUE 0 "+host.Crashed)
	log.await(t, "last words")
	log.await(t, "started again after: exit status 3")
}

func TestBrokenDetectorRestsAndComesBack(t *testing.T) {
	for _, position := range []string{"!crash", "!error", "!hang", "refuse", "rename"} {
		t.Run(position, func(t *testing.T) {
			t.Parallel()
			var log transcript
			fault := newSwitch(t)
			spec := fault.spec()
			spec.Log = log.add
			if position == "!hang" {
				spec.Deadline = shortDeadline
			}
			detector := start(t, spec)
			fault.set(position)
			if err := syscall.Kill(pid(detector), syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}

			batch, want := poisoned(100, "", "")
			for range 100 {
				if result := detector.Judge(t.Context(), batch, nil); len(result.Failed) != 100 {
					t.Fatalf("%d subjects failed", len(result.Failed))
				}
			}
			log.await(t, "fails on everything: unavailable for 1s")
			if restarts := detector.Stats().Restarts; restarts > 35 {
				t.Errorf("%d restarts", restarts)
			}
			eventually(t, "the next rest is longer", func() bool {
				detector.Judge(t.Context(), batch, nil)
				return slices.Contains(log.all(), "fails on everything: unavailable for 2s")
			})
			expect(t, detector.Judge(t.Context(), values("a"), nil), "VALUE 0 "+host.Unavailable)

			fault.set("")
			eventually(t, "it is back", func() bool { return len(detector.Judge(t.Context(), values("a"), nil).Failed) == 0 })
			expect(t, detector.Judge(t.Context(), batch, nil), want...)
			log.await(t, "available again")
		})
	}
}

func TestARestartThatHangsIsGivenUpEarly(t *testing.T) {
	t.Parallel()
	var log transcript
	fault := newSwitch(t)
	spec := fault.spec()
	spec.Log, spec.Deadline = log.add, shortDeadline
	detector := start(t, spec)
	fault.set("dawdle")
	if err := syscall.Kill(pid(detector), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	expect(t, detector.Judge(t.Context(), values("a"), nil), "VALUE 0 "+host.Unavailable)
	if said := strings.Join(log.all(), "\n"); !strings.Contains(said, "did not start again: no answer in") || strings.Contains(said, "1m0s") {
		t.Error(said)
	}
}

func TestWaitingInLineIsNoHang(t *testing.T) {
	t.Parallel()
	var log transcript
	spec := fakeSpec()
	spec.Deadline, spec.Log = time.Second, log.add
	detector := start(t, spec)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() { expect(t, detector.Judge(t.Context(), values("!print here", "!work 300ms"), nil)) })
		// The first call has the least time, so it must not be overtaken.
		log.await(t, "here")
	}
	callers.Wait()

	large := values(slices.Repeat([]string{"a"}, 10_000)...)
	large.Values[0] = []byte("!work 1100ms")
	expect(t, detector.Judge(t.Context(), large, nil))
	expectRestarts(t, detector, 0)
}

func TestCancelledCallSparesTheProcess(t *testing.T) {
	t.Parallel()
	detector := start(t, fakeSpec())
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	expect(t, detector.Judge(ctx, values("!hang"), nil), "VALUE 0 "+host.Cancelled)
	expect(t, detector.Judge(t.Context(), values("!find a"), nil), "VALUE 0 a")
	expectRestarts(t, detector, 0)
}

func TestCloseEndsAFrozenProcessAndItsCalls(t *testing.T) {
	t.Parallel()
	spec := fakeSpec()
	spec.Deadline = time.Hour
	detector := start(t, spec)
	var caller sync.WaitGroup
	caller.Go(func() { expect(t, detector.Judge(t.Context(), values("!freeze"), nil), "VALUE 0 "+host.Unavailable) })
	eventually(t, "it froze", func() bool { return processStatus(pid(detector), "State") == "T (stopped)" })
	detector.Close()
	caller.Wait()
	if isRunning(pid(detector)) {
		t.Error("the process is still there")
	}
	expect(t, detector.Judge(t.Context(), values("a"), nil), "VALUE 0 "+host.Unavailable)
}
