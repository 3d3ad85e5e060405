package payload

import (
	"weir/detectors/fields"
	"weir/detectors/plugin"
)

// A stretch is scored by itself if it has leastBytes, and its n-grams favour another class by leastLead.
const leastBytes, leastLead = 8, 0.3

type stretch struct{ start, end int32 }

// reserves finds attacks of other classes in the value last scored, so that a suppression of its own
// class does not hide them. Each is a stretch that reaches the threshold alone, and is named otherwise.
func (s *scorer) reserves(value []byte, place plugin.Place, own int, threshold float64) (findings []*plugin.Finding) {
	var found [len(classes)]bool
	found[own] = true
	for _, rival := range s.rivals(own) {
		part := value[rival.start:rival.end]
		score := s.score(part, place)
		if class := s.class(); score >= threshold && !found[class] {
			found[class] = true
			finding := s.finding(part, class, score, threshold)
			finding.Start, finding.End, finding.Reserve = finding.Start+uint32(rival.start), finding.End+uint32(rival.start), true
			findings = append(findings, finding)
		}
	}
	return findings
}

// rivals returns, for each other class, the stretch whose n-grams most favour it over the value's own.
func (s *scorer) rivals(own int) (stretches []stretch) {
	// A term's lead is spread over its bytes. These are the changes from each byte to the next.
	var changes [len(classes)][fields.MaxValue + 1]float32
	for _, term := range s.features.Terms {
		if column := uint16(s.columns.get(term.Hash)); column != 0 && term.End > term.Start {
			for class := range classes {
				lead := (s.namingWeight(column, class) - s.namingWeight(column, own)) / float32(term.End-term.Start)
				changes[class][term.Start] += lead
				changes[class][term.End] -= lead
			}
		}
	}
	for class := range classes {
		best, start := stretch{}, int32(0)
		var lead, sum, most float32
		for _, t := range s.features.tokens {
			if sum <= 0 {
				start, sum = t.start, 0
			}
			for _, change := range changes[class][t.start:t.end] {
				lead += change
				sum += lead
			}
			if sum > most {
				best.start, best.end, most = start, t.end, sum
			}
		}
		if most >= leastLead && best.end-best.start >= leastBytes {
			stretches = append(stretches, best)
		}
	}
	return stretches
}
