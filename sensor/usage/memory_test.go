package usage_test

import (
	"bytes"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/detectors/behaviour"
	"weir/sensor/usage"
)

func TestAWindowSumsUpAHostAndKeepsItsBusiestPeers(t *testing.T) {
	s := newSite(10)
	s.scan()
	s.connect(desk, stranger, 53, 100*time.Second, 5000)
	s.connect(desk, stranger, 53, 7*time.Second, 5000)
	s.connect(stranger, desk, 22, 0, 7)
	s.cut()
	w := s.outcomes[0].Window
	if w.Connections != 202 || w.Failed != 200 || w.Dns != 2 || w.Ports != 2 || w.Peers < 180 || w.Peers > 220 || w.BytesSent != 200*60+30_000 || w.BytesReceived != 200*54+40_007 {
		t.Errorf("%v", w)
	}
	var starts []uint32
	for _, peer := range w.MainPeers {
		if peer.Port == 53 {
			starts = peer.Starts
		}
	}
	if len(w.MainPeers) != 32 || !slices.Equal(starts, []uint32{7000, 100_000}) {
		t.Errorf("%v", w.MainPeers)
	}
}

func TestAFloodOfForgedSourcesPushesOutOnlyItself(t *testing.T) {
	const limit, forged = 20, 500
	s, newcomer := learntSite(limit), netip.MustParseAddr("10.0.0.8")
	flood := func() {
		for range forged {
			s.knock(netip.AddrFrom4([4]byte{10, 1, byte(s.Uint32()), byte(s.Uint32())}), stranger, 80)
		}
	}
	s.pass(3, func() { s.connect(newcomer, stranger, 80, 0, 100) })
	for range 10 {
		flood()
		s.cut()
	}
	s.pass(1, func() {
		flood()
		s.upload()
		s.connect(newcomer, stranger, 80, 0, 100)
	})
	kept := slices.ContainsFunc(s.outcomes, func(o usage.Outcome) bool { return o.Host == newcomer && o.Window.State != nil })
	if known, learnt := s.memory.Count(); len(s.alerted) != 1 || !kept || known != limit || learnt != 1 {
		t.Errorf("alerts %v, newcomer kept %v, %d hosts, %d learnt", s.sids(), kept, known, learnt)
	}
	if s.problems[usage.Refused] < 11*(forged-2*limit) || s.problems[usage.Forgotten] < 10*(limit-3) {
		t.Errorf("%v", s.problems)
	}
}

func TestARestartChangesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	steady, restarted := newSite(10), newSite(10)
	for _, windows := range []int{20, learnWindows, 3, 3} {
		if _, err := restarted.memory.Save(path); err != nil {
			t.Fatal(err)
		}
		restarted.use(usage.NewMemory(10))
		if err := restarted.memory.Load(path, func(line string) { t.Error(line) }); err != nil {
			t.Fatal(err)
		}
		for _, s := range []*site{steady, restarted} {
			if s.pass(windows, nil); windows == 3 {
				s.pass(2, s.upload)
			}
		}
	}
	if len(restarted.alerted) != 1 || !bytes.Equal(steady.outcomes[0].Report.State, restarted.outcomes[0].Report.State) {
		t.Errorf("alerts %v, or the states differ", restarted.sids())
	}
	if info, err := os.Stat(path); err != nil || info.Mode()&0o007 != 0 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestADaysLearningFitsTheRoomThatIsKeptForAHost(t *testing.T) {
	s := newSite(10)
	s.detector = inProcess{behaviour.New(24 * time.Hour)}
	for range 290 {
		s.connect(desk, stranger, 80, 0, 100)
		if s.cut(); len(s.outcomes[0].Report.State) > 4608 {
			t.Fatalf("%d bytes", len(s.outcomes[0].Report.State))
		}
	}
}

func TestADamagedStateIsSetAside(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	if _, err := learntSite(10).memory.Save(path); err != nil {
		t.Fatal(err)
	}
	good, _ := os.ReadFile(path)
	flipped := bytes.Clone(good)
	flipped[len(good)/2] ^= 1
	for name, content := range map[string][]byte{"empty": {}, "zeros": make([]byte, 100), "cut": good[:len(good)-1], "flipped": flipped} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		memory, warned := usage.NewMemory(10), ""
		err := memory.Load(path, func(line string) { warned = line })
		aside, _ := os.ReadFile(path + ".unreadable")
		if known, _ := memory.Count(); err != nil || known != 0 || !strings.Contains(warned, path+".unreadable") || !bytes.Equal(aside, content) {
			t.Errorf("%s: %v, %d hosts, %q", name, err, known, warned)
		}
	}
}

func TestAFileThatIsNotThisWeirsStateIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	for content, cause := range map[string]string{"weir host state 2\n": "newer weir", "weir host state 10\n": "newer weir", "\xd4\xc3\xb2\xa1": "not a state"} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := usage.NewMemory(10).Load(path, func(line string) { t.Error(line) })
		if left, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), cause) || string(left) != content {
			t.Errorf("%q: %v, and then %q", content, err, left)
		}
	}
}

func TestATornLineOfUsageTakesNoOtherWithIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "usage.json")
	err := errors.Join(os.WriteFile(path, []byte("to"), 0o600), usage.AppendLog(path, []byte("new\n")))
	if text, _ := os.ReadFile(path); err != nil || string(text) != "to\nnew\n" {
		t.Errorf("%q, %v", text, err)
	}
}

func TestAFullUsageLogIsRenamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "usage.json")
	for _, err := range []error{usage.AppendLog(path, []byte("old\n")), os.Truncate(path, 64<<20), usage.AppendLog(path, []byte("new\n"))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if info, err := os.Stat(path + ".1"); err != nil || info.Size() != 64<<20 {
		t.Errorf("%v, %v", info, err)
	}
	if text, _ := os.ReadFile(path); string(text) != "new\n" {
		t.Errorf("%q", text)
	}
}
