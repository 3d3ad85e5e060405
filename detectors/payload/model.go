package payload

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"weir/detectors/bundle"
	"weir/detectors/forest"
	"weir/detectors/plugin"
)

// model is a vocabulary with its forest. The forest's features are the counts, then the vocabulary.
type model struct {
	columns *table // term hash to feature
	idf     []float32
	forest  *forest.Forest
	// naming holds, for each term, a weight for each class.
	naming []float32
}

// loadModel reads forest.bin and two little-endian tables with a row for each term:
// vocabulary.bin, of a hash (uint32) and an inverse document frequency (float32),
// and classes.bin, of a weight (float32) for each class.
func loadModel(b *bundle.Bundle) (*model, error) {
	vocabulary, err := b.Read("vocabulary.bin")
	if err != nil {
		return nil, err
	}
	m := &model{idf: make([]float32, NumCounts)}
	var columns []entry
	for row := range slices.Chunk(vocabulary, 8) {
		if len(row) < 8 {
			return nil, fmt.Errorf("%w: vocabulary.bin is cut short", bundle.ErrMismatch)
		}
		columns = append(columns, entry{binary.LittleEndian.Uint32(row), uint32(len(m.idf))})
		m.idf = append(m.idf, math.Float32frombits(binary.LittleEndian.Uint32(row[4:])))
	}
	naming, err := b.Read("classes.bin")
	if err != nil {
		return nil, err
	}
	m.naming = make([]float32, (len(m.idf)-NumCounts)*len(classes))
	if n, err := binary.Decode(naming, binary.LittleEndian, m.naming); err != nil || n != len(naming) {
		return nil, fmt.Errorf("%w: classes.bin does not fit the vocabulary", bundle.ErrMismatch)
	}
	trees, err := b.Read("forest.bin")
	if err != nil {
		return nil, err
	}
	if m.forest, err = forest.Parse(trees, len(m.idf), NumCounts); err != nil {
		return nil, err
	}
	m.columns = newTable(columns)
	return m, nil
}

// A scorer holds one goroutine's working memory.
type scorer struct {
	*model
	features Features
	input    *forest.Input
	// known holds the column of each term that is in the vocabulary.
	known  []uint16
	credit []float32
	// pattern is room for the bytes that a pattern's key is made of.
	pattern []byte
}

func (m *model) newScorer() *scorer {
	return &scorer{model: m, input: m.forest.NewInput(), credit: make([]float32, len(m.idf))}
}

func (s *scorer) score(value []byte, place plugin.Place) float64 {
	s.features.read(value, place)
	return s.scoreTokens(len(value), place)
}

func (s *scorer) scoreTokens(length int, place plugin.Place) float64 {
	s.features.derive(length, place)
	for i, count := range s.features.Counts {
		s.input.Dense()[i] = float32(count)
	}
	s.known = slices.Grow(s.known[:0], len(s.features.Terms))
	s.input.SetSparse(s.columns.held(s.known[:cap(s.known)], s.features.Terms), s.idf)
	return s.input.Score()
}

// class returns the kind of attack that the value last scored is most like.
func (s *scorer) class() int {
	var sums [len(classes)]float32
	for _, column := range s.input.Present() {
		for i := range sums {
			sums[i] += s.namingWeight(column, i)
		}
	}
	return max(0, slices.Index(sums[:], slices.Max(sums[:])))
}

func (m *model) namingWeight(column uint16, class int) float32 {
	return m.naming[(int(column)-NumCounts)*len(classes)+class]
}
