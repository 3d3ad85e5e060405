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
	ranked := s.rank(class)
	var guilty [fields.MaxValue + 1]bool
	leading := ranked[:min(len(ranked), 1+maxGuiltyTerms)]
	// The second pass takes in what the span has grown towards.
	for _, column := range slices.Concat(leading, leading) {
		if s.credit[column] < minCredit*s.credit[ranked[0]] {
			continue
		}
		from, to := s.features.core(s.firstTerm(column))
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

// rank returns the columns of the n-grams, by credit. Trees stop at the first telling sign, often a bare "--",
// so an n-gram's weight for the class counts as much as its part in the score.
func (s *scorer) rank(class int) []uint16 {
	clear(s.credit)
	s.input.Attribute(s.credit)
	present := slices.Clone(s.input.Present())
	var mostCredit, mostWeight float32 = 1e-6, 1e-6
	for _, column := range present {
		mostCredit, mostWeight = max(mostCredit, s.credit[column]), max(mostWeight, s.namingWeight(column, class))
	}
	for _, column := range present {
		s.credit[column] = max(s.credit[column]/mostCredit, s.namingWeight(column, class)/mostWeight)
	}
	slices.SortStableFunc(present, func(a, b uint16) int { return cmp.Compare(s.credit[b], s.credit[a]) })
	return present
}

// firstTerm returns the first occurrence of an n-gram that is present.
func (s *scorer) firstTerm(column uint16) Term {
	terms := s.features.Terms
	return terms[slices.IndexFunc(terms, func(t Term) bool { return s.columns.get(t.Hash) == uint32(column) })]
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
