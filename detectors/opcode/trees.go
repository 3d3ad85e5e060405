package opcode

import (
	"fmt"

	"weir/detectors/bundle"
	"weir/detectors/forest"
)

const maxReasons = 3

// Trees is a tree model over a vocabulary's columns, and perhaps over others after them.
type Trees struct {
	*Vocabulary
	*forest.Booster
}

// ReadTrees reads a bundle's vocabulary.json and trees.txt. The trees must give the stated number
// of scores, from the vocabulary's columns and extra more.
func ReadTrees(b *bundle.Bundle, scores, extra int) (t Trees, err error) {
	text, err := b.Read("vocabulary.json")
	if err != nil {
		return t, err
	}
	if t.Vocabulary, err = ParseVocabulary(text); err != nil {
		return t, fmt.Errorf("vocabulary.json: %w", err)
	}
	if t.Booster, err = b.Booster("trees.txt"); err != nil {
		return t, err
	}
	if t.Classes() != scores || t.Features() != t.Columns()+extra {
		return t, fmt.Errorf("%w: trees.txt has %d scores and %d features, not %d and %d",
			bundle.ErrMismatch, t.Classes(), t.Features(), scores, t.Columns()+extra)
	}
	return t, nil
}

// Reasons describes the n-grams that most raised a class's score for x.
func (t Trees) Reasons(class int, x []float32) (reasons []string) {
	credit := make([]float32, len(x))
	t.AttributeClass(class, x, credit)
	for _, column := range forest.Strongest(credit[:t.Columns()], maxReasons) {
		reasons = append(reasons, t.Describe(column, x[column]))
	}
	return reasons
}
