package codebert

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"weir/detectors/bundle"
	"weir/detectors/codebert/tokenizer"
)

const (
	// features names the model's input: the tokens of a whole value, between markers.
	features = "bpe-1"
	// maxTokens is the most that RoBERTa has positions for.
	maxTokens = 512
)

// model is all of a bundle but its network.
type model struct {
	id        string
	threshold float64
	cascade   cascade
	tokenizer *tokenizer.Tokenizer
}

// cascade is a logistic regression over the logits of both models.
type cascade struct {
	// Forest is the ID of the one forest for which the weights and the threshold hold.
	Forest            string  `json:"forest"`
	ForestWeight      float64 `json:"forest_weight"`
	TransformerWeight float64 `json:"transformer_weight"`
	Bias              float64 `json:"bias"`
}

// certainty keeps the logit of a unanimous forest finite. Calibration uses the same bound.
const certainty = 1e-4

func (c cascade) score(forestScore, logit float64) float64 {
	p := min(max(forestScore, certainty), 1-certainty)
	return 1 / (1 + math.Exp(-(c.ForestWeight*math.Log(p/(1-p)) + c.TransformerWeight*logit + c.Bias)))
}

// readModel returns a bundle's model and its ONNX graph.
func readModel(files fs.FS) (*model, []byte, error) {
	b, err := bundle.Open(files, Name, features)
	if err != nil {
		return nil, nil, err
	}
	m := &model{id: b.ID, threshold: b.Threshold}
	if err := json.Unmarshal(b.Settings, &m.cascade); err != nil {
		return nil, nil, fmt.Errorf("settings: %w", err)
	}
	if m.cascade.Forest == "" {
		return nil, nil, errors.New("it is not calibrated against a forest")
	}
	vocabulary, err := b.Read("vocabulary.json")
	if err != nil {
		return nil, nil, err
	}
	if m.tokenizer, err = tokenizer.Parse(vocabulary); err != nil {
		return nil, nil, err
	}
	graph, err := b.Read("model.onnx")
	return m, graph, err
}

func (m *model) tokens(value []byte) []int64 {
	return slices.Concat([]int64{m.tokenizer.Start}, m.tokenizer.Encode(value), []int64{m.tokenizer.End})
}
