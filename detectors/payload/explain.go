package payload

import (
	"cmp"
	"slices"

	"weir/detectors/fields"
	"weir/reassembly/subject"
)

// The guilty span is logged even from a cookie or password, so it stays tight. It
// grows from the n-gram with most credit by up to maxGuiltyTerms more, each with
// minCredit of that credit and within maxGap bytes.
const (
	maxGuiltyTerms = 8
	minCredit      = 0.15
	maxGap         = 24
	maxReasonBytes = 48
)

// explain returns the guilty span of the value last scored, and the stretches within it that raised the score.
func (s *scorer) explain(value []byte) (start, end int32, reasons []string) {
	clear(s.credit)
	s.forest.Attribute(s.x, s.credit)
	slices.SortStableFunc(s.present, func(a, b presence) int { return cmp.Compare(s.credit[b.column], s.credit[a.column]) })
	var guilty [fields.MaxValue + 1]bool
	for _, p := range s.present[:min(len(s.present), 1+maxGuiltyTerms)] {
		if s.credit[p.column] < minCredit*s.credit[s.present[0].column] {
			break
		}
		from, to := s.features.core(s.features.Terms[p.term])
		if start == end {
			start, end = from, from
		}
		if from == to || from > end+maxGap || to < start-maxGap || to-from > maxReasonBytes {
			continue
		}
		start, end = min(start, from), max(end, to)
		for at := from; at < to; at++ {
			guilty[at] = true
		}
	}
	for at := int(start); at < int(end); at++ {
		if length := slices.Index(guilty[at:], false); length > 0 {
			reasons = append(reasons, subject.Text(value[at:at+min(length, maxReasonBytes)]))
			at += length
		}
	}
	return start, end, reasons
}

// core returns the bytes of a term without the spaces and free text at its ends.
func (f *Features) core(term Term) (start, end int32) {
	for _, t := range f.tokens {
		free := t.shape == ' ' || t.shape == shapeWord || t.shape == shapeIdentifier || t.shape == shapeForeign ||
			t.shape == shapeNumber && t.end-t.start > 3
		if free || t.start < term.Start || t.end > term.End || t.start == t.end {
			continue
		}
		if start == end {
			start = t.start
		}
		end = t.end
	}
	return start, end
}
