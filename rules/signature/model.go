package signature

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"weir/detectors/finding"
)

func init() {
	keywords["ml.score"] = (*parser).addScore
	keywords["ml.class"] = func(p *parser, value string) error {
		p.models().classes = append(p.models().classes, labelsIn(value)...)
		return labelled(func(f *finding.Finding) string { return f.Threat.Class })(p, value)
	}
	keywords["ml.family"] = labelled(func(f *finding.Finding) string { return f.Family })
}

// ModelConditions are a rule's ml keywords.
type ModelConditions struct {
	scores  []scoreBound
	labels  []func(*finding.Finding) bool
	classes []string
}

type scoreBound struct {
	detector string
	bound    float64
	// signs holds for the sign of a score less the bound.
	signs comparison
}

func (p *parser) models() *ModelConditions {
	if p.Models == nil {
		p.Models = &ModelConditions{}
	}
	return p.Models
}

func labelsIn(value string) []string { return arguments(strings.ToLower(unquoted(value))) }

func labelled(labelOf func(*finding.Finding) string) keyword {
	return func(p *parser, value string) error {
		names := labelsIn(value)
		if slices.ContainsFunc(names, func(name string) bool { return name == "" || name[0] == '!' }) {
			return errors.New("needs one name, or several with commas")
		}
		p.models().labels = append(p.models().labels, func(f *finding.Finding) bool { return slices.Contains(names, strings.ToLower(labelOf(f))) })
		return nil
	}
}

func (p *parser) addScore(value string) error {
	detector, bound, _ := strings.Cut(value, ",")
	detector, bound = strings.ToLower(strings.TrimSpace(detector)), strings.TrimSpace(bound)
	text := strings.TrimLeft(bound, "<>= ")
	operator := strings.TrimSpace(bound[:len(bound)-len(text)])
	score, err := strconv.ParseFloat(text, 64)
	if inRange := 0 <= score && score <= 1; err != nil || !inRange || detector == "" || !slices.Contains([]string{"<", "<=", ">", ">="}, operator) {
		return errors.New("needs a detector and a bound from 0 to 1, as in payload,>0.8")
	}
	signs, err := compareWith(operator, 0)
	p.models().scores = append(p.models().scores, scoreBound{detector, score, signs})
	return err
}

// Settle reports whether a subject's findings meet the conditions, and returns those that do. m may be nil.
//
// A detector's score is that of its highest finding, or 0 if it has none. A class or family
// must be that of a finding that reaches its detector's threshold or, if the rule bounds that
// detector's score from below, that bound.
func (m *ModelConditions) Settle(findings []finding.Finding) (evidence []*finding.Finding, ok bool) {
	if m == nil {
		return nil, true
	}
	for _, s := range m.scores {
		best := highest(findings, func(f *finding.Finding) bool { return strings.EqualFold(f.Detector, s.detector) })
		score := 0.0
		if best != nil {
			score, evidence = best.Score, appendNew(evidence, best)
		}
		if !s.holds(score) {
			return nil, false
		}
	}
	for _, hasLabel := range m.labels {
		best := highest(findings, func(f *finding.Finding) bool { return hasLabel(f) && m.counts(f) })
		if best == nil {
			return nil, false
		}
		evidence = appendNew(evidence, best)
	}
	return evidence, true
}

func (s *scoreBound) holds(score float64) bool {
	return s.signs.holds(int64(cmp.Compare(score, s.bound)))
}

// counts reports whether a finding is sure enough for its class and family to be believed.
func (m *ModelConditions) counts(f *finding.Finding) bool {
	for _, s := range m.scores {
		if strings.EqualFold(f.Detector, s.detector) && s.signs.high > 0 {
			return s.holds(f.Score)
		}
	}
	return f.Alerts || f.Family != "" && f.Score >= f.Threshold
}

func highest(findings []finding.Finding, among func(*finding.Finding) bool) (best *finding.Finding) {
	for i := range findings {
		if f := &findings[i]; f.Threat != nil && among(f) && (best == nil || f.Score > best.Score) {
			best = f
		}
	}
	return best
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
