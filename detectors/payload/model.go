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
	m := &model{columns: newTable(len(vocabulary) / 8), idf: make([]float32, NumCounts)}
	for entry := range slices.Chunk(vocabulary, 8) {
		if len(entry) < 8 {
			return nil, fmt.Errorf("%w: vocabulary.bin is cut short", bundle.ErrMismatch)
		}
		m.columns.put(binary.LittleEndian.Uint32(entry), uint32(len(m.idf)))
		m.idf = append(m.idf, math.Float32frombits(binary.LittleEndian.Uint32(entry[4:])))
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
	m.forest, err = forest.Parse(trees, len(m.idf))
	return m, err
}

// A scorer holds one goroutine's working memory.
type scorer struct {
	*model
	features Features
	// x is the forest's input. Only the counts and the columns of present are not zero.
	x       []float32
	present []presence
	credit  []float32
}

// A presence is the first occurrence of a term of the vocabulary.
type presence struct {
	column uint32
	term   int32
}

func (m *model) newScorer() *scorer {
	return &scorer{model: m, x: make([]float32, len(m.idf)), credit: make([]float32, len(m.idf))}
}

func (s *scorer) score(value []byte, place plugin.Place) float64 {
	for _, p := range s.present {
		s.x[p.column] = 0
	}
	s.present = s.present[:0]
	s.features.Compute(value, place)
	for i, count := range s.features.Counts {
		s.x[i] = float32(count)
	}
	for i, term := range s.features.Terms {
		if column, ok := s.columns.get(term.Hash); ok {
			if s.x[column] == 0 {
				s.present = append(s.present, presence{column, int32(i)})
			}
			s.x[column] += s.idf[column]
		}
	}
	return s.forest.Score(s.x)
}

// class returns the kind of attack that the value last scored is most like.
func (s *scorer) class() int {
	var sums [len(classes)]float32
	for _, p := range s.present {
		for i := range sums {
			sums[i] += s.namingWeight(p, i)
		}
	}
	return max(0, slices.Index(sums[:], slices.Max(sums[:])))
}

func (m *model) namingWeight(p presence, class int) float32 {
	return m.naming[(int(p.column)-NumCounts)*len(classes)+class]
}
