package usage_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/detectors/behaviour"
	"weir/detectors/plugin"
)

func (s *site) sids() (sids []uint32) {
	for _, o := range s.alerted {
		sids = append(sids, o.Alerts[0].SID)
	}
	return sids
}

func TestAnAttackRaisesOneAlertSoon(t *testing.T) {
	for name, c := range map[string]struct {
		attack func(*site) func()
		sid    uint32
		within time.Duration
		says   []string
	}{
		"upload":      {func(s *site) func() { return s.upload }, 1990201, window, []string{"data sent: 200 MB in 5 minutes, where about", "peer 203.0.113.9 port 443"}},
		"scan":        {func(s *site) func() { return s.scan }, 1990202, window, []string{"connections refused or not answered: 200 in 5 minutes", "port 445"}},
		"beacon":      {func(s *site) func() { return s.beacon(time.Minute) }, 1990203, 15 * time.Minute, []string{"peer 203.0.113.9 port 443", "seconds"}},
		"slow beacon": {func(s *site) func() { return s.beacon(20 * time.Minute) }, 1990203, 2 * time.Hour, []string{"peer 203.0.113.9 port 443", "one every 20 minutes"}},
	} {
		s := learntSite(10)
		began := s.now
		if s.pass(100, c.attack(s)); !slices.Equal(s.sids(), []uint32{c.sid}) {
			t.Errorf("%s: alerts %v", name, s.sids())
			continue
		}
		evidence := s.alerted[0].Alerts[0].Evidence[0]
		if late := time.Unix(0, s.alerted[0].End()).Sub(began); late > c.within || evidence.Episode.Since.Sub(began).Abs() > window {
			t.Errorf("%s: found after %v, and said to be since %v, not %v", name, late, evidence.Episode.Since, began)
		}
		for _, words := range c.says {
			if !strings.Contains(strings.Join(evidence.Reasons, "\n"), words) {
				t.Errorf("%s: no %q in %q", name, words, evidence.Reasons)
			}
		}
		if report := s.outcomes[0].Report; report.Status != plugin.HostStatus_HOST_STATUS_ANOMALOUS {
			t.Errorf("%s was learnt while it went on: %v", name, report)
		}
	}
}

func TestEpisodesEndAndDoNotHideEachOther(t *testing.T) {
	s := learntSite(10)
	s.pass(5, s.upload)
	s.pass(6, nil)
	s.pass(2, s.upload)
	s.pass(2, s.scan)
	s.pass(14, nil)
	s.pass(1, s.upload)
	if want := []uint32{1990201, 1990202, 1990201}; !slices.Equal(s.sids(), want) {
		t.Errorf("alerts %v, not %v", s.sids(), want)
	}
}

func TestABackupHidesNeitherABeaconNorLaterUploads(t *testing.T) {
	s := learntSite(10)
	s.pass(1, s.upload)
	beacon := s.beacon(time.Minute)
	both := func() { beacon(); s.upload() }
	s.pass(6, both)
	s.pass(30, beacon)
	s.pass(2, both)
	if want := []uint32{1990201, 1990203, 1990201}; !slices.Equal(s.sids(), want) {
		t.Errorf("alerts %v, not %v", s.sids(), want)
	}
}

func TestWhatAHostDidWhileItWasLearntIsNormalForIt(t *testing.T) {
	s := newSite(10)
	s.pass(10, nil)
	beacon := s.beacon(time.Minute)
	both := func() { beacon(); s.upload() }
	if s.pass(learnWindows-10, both); s.outcomes[0].Report.Status != plugin.HostStatus_HOST_STATUS_LEARNING {
		t.Error("the learning period ended early")
	}
	if s.pass(50, both); len(s.alerted) > 0 || s.outcomes[0].Report.Status != plugin.HostStatus_HOST_STATUS_NORMAL {
		t.Errorf("alerts %v, and then %v", s.sids(), s.outcomes[0].Report)
	}
}

func TestSlowGrowthIsLearnt(t *testing.T) {
	s, sent := learntSite(10), 3e6
	// Tenfold in three and a half days, to twice what would alert if it came at once.
	s.pass(1000, func() {
		s.connect(desk, netip.MustParseAddr("198.51.100.1"), 443, 0, uint64(sent))
		sent *= 1.0023
	})
	if len(s.alerted) > 0 {
		t.Errorf("%v", s.alerted[0].Alerts)
	}
}

func TestAnEpisodeOfAWeekIsTakenForANewLife(t *testing.T) {
	s := learntSite(10)
	s.pass(7*24+20, func() {
		s.now = s.now.Add(time.Hour - window)
		s.upload()
	})
	if status := s.outcomes[0].Report.Status; len(s.alerted) != 1 || status != plugin.HostStatus_HOST_STATUS_NORMAL {
		t.Errorf("alerts %v, and then %v", s.sids(), status)
	}
}

func TestSilenceAndJumpsOfTheClockRaiseNothing(t *testing.T) {
	s := learntSite(10)
	for _, jump := range []time.Duration{time.Hour, 50 * 365 * 24 * time.Hour, -90 * 365 * 24 * time.Hour, -window} {
		s.now = s.now.Add(jump)
		s.pass(3, nil)
	}
	if s.pass(1, s.upload); !slices.Equal(s.sids(), []uint32{1990201}) {
		t.Errorf("alerts %v", s.sids())
	}

	s = newSite(10)
	s.detector = inProcess{behaviour.New(24 * time.Hour)}
	s.pass(30, nil)
	s.now = s.now.Add(1000 * time.Hour)
	if s.pass(2, nil); s.outcomes[0].Report.Status != plugin.HostStatus_HOST_STATUS_LEARNING {
		t.Error("a jump ended the learning period")
	}
}

func TestBeingScannedIsNoAnomalyAndMakesNoHosts(t *testing.T) {
	s := learntSite(1000)
	s.pass(3, func() {
		for port := range uint16(5000) {
			s.knock(stranger, desk, port)
			s.knock(stranger, netip.AddrFrom4([4]byte{10, 9, 9, byte(port)}), port)
		}
	})
	if known, _ := s.memory.Count(); len(s.alerted) > 0 || known != 1 {
		t.Errorf("alerts %v, and %d hosts", s.sids(), known)
	}
}

func FuzzAnyStateIsSafe(f *testing.F) {
	s := learntSite(10)
	f.Add(s.outcomes[0].Report.State)
	f.Add(s.outcomes[0].Report.State[:2000])
	detector, window := behaviour.New(time.Hour), s.outcomes[0].Window
	f.Fuzz(func(t *testing.T, state []byte) {
		window.State = state
		if report, _ := detector.Watch(window); !(0 <= report.Score && report.Score <= 1) {
			t.Errorf("%v", report)
		}
	})
}
