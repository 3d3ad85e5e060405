package behaviour

import (
	"slices"
	"time"

	"weir/detectors/behaviour/series"
	"weir/detectors/plugin"
)

// Misses and tolerances are in levels: a miss of 1 is e times what was expected.
const (
	// minTolerance is a factor of 4.
	minTolerance = 1.386
	// headroom is a factor of 2 above the miss that all but a hundredth of a host's windows stay under.
	headroom = 0.693
	// toleranceStep is how far one normal window can raise a tolerance. A hundred lower it as far.
	toleranceStep = 0.02
	// minSpread keeps the networks from modelling what is too small to matter.
	minSpread = 0.25
	batches   = 60
)

const (
	// longestSilence is the most that a gap between windows adds to the time that a host has been watched.
	longestSilence = 6 * time.Hour
	// While the first windows of a host are watched, all its peers are new and so none counts as such.
	settlingWindows = 6
	// A learning period with more windows than maxGathered keeps only some of its stretches.
	maxGathered, stretch = 1152, 12
	// relearnAfter is how long an episode lasts before it is taken for the host's new life.
	relearnAfter = 7 * 24 * time.Hour
	// threshold is the score of a miss that equals its tolerance.
	threshold = 0.5
)

// MinWindows is the fewest windows in which a host must have been active to be learnt.
const MinWindows = 12

// profile is all that is known of a host.
type profile struct {
	memory
	// gathered holds packed rows until the host is learnt, and then nets take its place.
	gathered []uint8
	nets     [2]*series.Net
}

// memory is the part of a profile that has a fixed size.
type memory struct {
	Version uint8
	Learnt  bool
	// Seconds is the length of the windows, and Windows how many there have been.
	Seconds, Windows uint32
	// Last is the start of the latest window.
	Last    int64
	Watched time.Duration

	Known   knownPeers
	Rhythms rhythms

	Tolerance, LastMiss [measureCount]float32
	// Recent holds packed rows, the latest last.
	Recent  [8][measureCount]uint8
	Episode episode
}

func newProfile() *profile {
	return &profile{nets: [...]*series.Net{series.NewAutoencoder(measureCount, 6, 3), series.NewLSTM(measureCount, 4)}}
}

// assessment is a window beside what was expected of it.
type assessment struct {
	window             *plugin.HostWindow
	observed, expected row
	// excess is each measure's miss as a share of its tolerance.
	excess row
}

func (a *assessment) score() float64 {
	excess := max(slices.Max(a.excess[:]), 0)
	return excess / (1 + excess)
}

func (p *profile) watch(w *plugin.HostWindow, learn time.Duration) (*plugin.HostReport, *plugin.Finding) {
	length := time.Duration(w.Seconds) * time.Second
	silence := p.passSilence(w, learn)
	if !p.Learnt && p.Watched >= learn && p.Windows >= MinWindows && len(p.gathered) >= series.MinRows*measureCount {
		p.fit()
	}
	a := &assessment{window: w, observed: countsOf(w)}
	if p.Windows++; p.Windows > settlingWindows {
		a.observed[newPeers], a.observed[regular] = p.Known.countNew(w), p.Rhythms.follow(w, &p.Known)
	}
	misses := p.take(a, learn)
	p.Watched, p.Last = p.Watched+length, w.Start

	report := &plugin.HostReport{}
	for j, measure := range measures {
		report.Measures = append(report.Measures, &plugin.Measure{Name: measure.name, Observed: a.observed[j], Expected: a.expected[j]})
	}
	if !p.Learnt {
		p.Known.learn(w)
		p.Rhythms.accept()
		return report, nil
	}
	for j, miss := range misses {
		a.excess[j] = miss / float64(p.Tolerance[j])
	}
	report.Status, report.Score, report.Threshold = plugin.HostStatus_HOST_STATUS_NORMAL, a.score(), threshold
	if report.Score > threshold {
		report.Status = plugin.HostStatus_HOST_STATUS_ANOMALOUS
	}
	finding := p.follow(a, silence+length)
	if !p.Episode.Open {
		p.adapt(w, &misses)
	}
	return report, finding
}

// passSilence accounts for the time since the last window, and returns what it counts as. Its last
// windows are rows of zeros. Only too much is an anomaly, so those never are one.
func (p *profile) passSilence(w *plugin.HostWindow, learn time.Duration) (silence time.Duration) {
	length := time.Duration(w.Seconds) * time.Second
	if p.Windows > 0 {
		silence = min(max(time.Duration(w.Start-p.Last)-length, 0), longestSilence)
	}
	for range min(int((silence+length/2)/length), len(p.Recent)) {
		p.take(&assessment{window: w}, learn)
	}
	p.Watched += silence
	return silence
}

// take gathers what was observed or, once the host is learnt, returns by how much it was missed.
func (p *profile) take(a *assessment, learn time.Duration) (misses row) {
	var levels row
	copy(p.Recent[:], p.Recent[1:])
	packed := &p.Recent[len(p.Recent)-1]
	for j, amount := range a.observed {
		levels[j] = levelOf(j, amount)
		packed[j] = pack(levels[j])
	}
	if p.Learnt {
		return p.miss(levels[:], a)
	}
	every := uint32(learn/time.Second)/p.Seconds/maxGathered + 1
	if p.Windows/stretch%every == 0 && len(p.gathered) < maxGathered*measureCount {
		p.gathered = append(p.gathered, packed[:]...)
	}
	return misses
}

func (p *profile) fit() {
	var rows [][]float64
	for packed := range slices.Chunk(p.gathered, measureCount) {
		levels := make([]float64, measureCount)
		for j, step := range packed {
			levels[j] = unpack(step)
		}
		rows = append(rows, levels)
	}
	for _, net := range p.nets {
		net.Fit(rows, minSpread, batches)
	}
	var misses [measureCount][]float64
	for _, levels := range rows {
		for j, miss := range p.miss(levels, &assessment{}) {
			misses[j] = append(misses[j], miss)
		}
	}
	for j := range misses {
		p.Tolerance[j] = float32(max(series.Quantile(misses[j], 0.99)+headroom, minTolerance))
	}
	p.Learnt, p.gathered, p.Rhythms = true, p.gathered[:0], rhythms{}
}

// miss returns by how much levels exceed what the networks expect, which it puts in a. A miss
// counts in full only if the one before was as large, and one that stands alone counts half.
func (p *profile) miss(levels []float64, a *assessment) (lasting row) {
	var expected row
	for _, net := range p.nets {
		for j, level := range net.Expect(levels) {
			expected[j] += max(level, 0) / float64(len(p.nets))
		}
	}
	for j, level := range levels {
		miss := level - expected[j]
		lasting[j] = min(miss, (miss+max(float64(p.LastMiss[j]), 0))/2)
		a.expected[j], p.LastMiss[j] = amountOf(j, expected[j]), float32(miss)
	}
	return lasting
}

// adapt learns from a window outside any episode, unless it may be the first of one.
func (p *profile) adapt(w *plugin.HostWindow, misses *row) {
	for j, miss := range p.LastMiss {
		if miss > p.Tolerance[j] {
			return
		}
	}
	p.Known.learn(w)
	for _, net := range p.nets {
		net.Adapt()
	}
	for j, miss := range misses {
		if miss+headroom > float64(p.Tolerance[j]) {
			p.Tolerance[j] += toleranceStep
		} else {
			p.Tolerance[j] = max(p.Tolerance[j]-toleranceStep/100, minTolerance)
		}
	}
}
