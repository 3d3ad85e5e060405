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
	maxGuiltyTerms = 16
	minCredit      = 0.2
	maxGap         = 24
	maxReasonBytes = 48
)

// explain returns the guilty span of the value last scored, and the stretches within it that raised the score or named the class.
func (s *scorer) explain(value []byte, class int) (start, end int32, reasons []string) {
	s.rank(class)
	var guilty [fields.MaxValue + 1]bool
	leading := s.present[:min(len(s.present), 1+maxGuiltyTerms)]
	// The second pass takes in what the span has grown towards.
	for _, p := range slices.Concat(leading, leading) {
		if s.credit[p.column] < minCredit*s.credit[s.present[0].column] {
			continue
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
	start, end = s.features.widen(start, end)
	return start, end, reasons
}

// rank sorts the n-grams by credit. Trees stop at the first telling sign, often a bare "--",
// so an n-gram's weight for the class counts as much as its part in the score.
func (s *scorer) rank(class int) {
	clear(s.credit)
	s.forest.Attribute(s.x, s.credit)
	var mostCredit, mostWeight float32 = 1e-6, 1e-6
	for _, p := range s.present {
		mostCredit, mostWeight = max(mostCredit, s.credit[p.column]), max(mostWeight, s.namingWeight(p, class))
	}
	for _, p := range s.present {
		s.credit[p.column] = max(s.credit[p.column]/mostCredit, s.namingWeight(p, class)/mostWeight)
	}
	slices.SortStableFunc(s.present, func(a, b presence) int { return cmp.Compare(s.credit[b.column], s.credit[a.column]) })
}

// widen takes in the punctuation and listed words that touch a span.
func (f *Features) widen(start, end int32) (int32, int32) {
	for _, t := range f.tokens {
		if t.start == end && !t.isFreeText() {
			end = t.end
		}
	}
	for _, t := range slices.Backward(f.tokens) {
		if t.end == start && !t.isFreeText() {
			start = t.start
		}
	}
	return start, end
}

func (t token) isFreeText() bool {
	return t.shape == ' ' || t.shape == shapeWord || t.shape == shapeIdentifier || t.shape == shapeForeign ||
		t.shape == shapeNumber && t.end-t.start > 3
}

// core returns the bytes of a term without the spaces and free text at its ends.
func (f *Features) core(term Term) (start, end int32) {
	for _, t := range f.tokens {
		if t.isFreeText() || t.start < term.Start || t.end > term.End || t.start == t.end {
			continue
		}
		if start == end {
			start = t.start
		}
		end = t.end
	}
	return start, end
}
