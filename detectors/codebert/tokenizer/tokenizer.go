// Package tokenizer is the byte-level BPE of RoBERTa and CodeBERT.
//
// Text is split into words, numbers, runs of punctuation and runs of space. Each piece starts as
// one token a byte, and neighbours are then joined in the order in which the joins were learned.
package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// Tokenizer is safe for concurrent use.
type Tokenizer struct {
	// Start and End are the markers that a model expects around its input.
	Start, End int64

	foldCase bool
	bytes    []int32
	merges   map[pair]merge
}

type pair struct{ left, right int32 }

type merge struct{ rank, joined int32 }

// Parse reads a vocabulary as the training package writes it.
func Parse(vocabulary []byte) (*Tokenizer, error) {
	var file struct {
		Start, End int64
		FoldCase   bool       `json:"fold_case"`
		Bytes      []int32    // The token of each byte.
		Merges     [][3]int32 // Left, right and joined token, earliest first.
	}
	if err := json.Unmarshal(vocabulary, &file); err != nil {
		return nil, fmt.Errorf("vocabulary: %w", err)
	}
	if len(file.Bytes) != 256 {
		return nil, errors.New("vocabulary: not every byte has a token")
	}
	merges := make(map[pair]merge, len(file.Merges))
	for rank, m := range file.Merges {
		merges[pair{m[0], m[1]}] = merge{int32(rank), m[2]}
	}
	return &Tokenizer{file.Start, file.End, file.FoldCase, file.Bytes, merges}, nil
}

// Encode returns the tokens of text, without markers. Each byte that is not UTF-8 counts as
// U+FFFD. Text that spells a marker, such as "<s>", is ordinary text.
func (t *Tokenizer) Encode(text []byte) []int64 {
	if !utf8.Valid(text) {
		text = []byte(string([]rune(string(text))))
	}
	if t.foldCase {
		text = lowerASCII(text)
	}
	tokens := make([]int64, 0, len(text)/2)
	var work joiner
	for len(text) > 0 {
		n := pieceLength(text)
		tokens = work.appendTokens(tokens, t, text[:n])
		text = text[n:]
	}
	return tokens
}

// lowerASCII leaves other scripts alone, because their case tables differ between libraries.
func lowerASCII(text []byte) []byte {
	text = slices.Clone(text)
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			text[i] = c + 'a' - 'A'
		}
	}
	return text
}
