package judge_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"weir/detectors/host"
	"weir/detectors/judge"
	"weir/detectors/plugin"
	"weir/reassembly/subject"
)

// stand is a detector that scores subjects by the words in them, and fails on "poison".
type stand struct {
	description *plugin.Description
	scores      map[string]float64
	seen        []string
}

func newStand(description *plugin.Description, scores map[string]float64) *stand {
	description.Threats = []*plugin.Threat{{Class: "bad"}}
	return &stand{description: description, scores: scores}
}

func (s *stand) Description() *plugin.Description { return s.description }

func (s *stand) Judge(_ context.Context, batch *plugin.Batch, _ []*os.File) (result host.Result) {
	look := func(kind plugin.Subject, index int, content []byte) {
		if s.seen = append(s.seen, string(content)); bytes.Contains(content, []byte("poison")) {
			result.Failed = append(result.Failed, host.Failure{Subject: kind, Index: uint32(index), Reason: host.Crashed})
		}
		for word, score := range s.scores {
			if bytes.Contains(content, []byte(word)) {
				result.Findings = append(result.Findings, &plugin.Finding{Subject: kind, Index: uint32(index), Class: "bad", Score: score, Threshold: 0.5})
			}
		}
	}
	for i, value := range batch.Values {
		look(plugin.Subject_SUBJECT_VALUE, i, value)
	}
	for i, request := range batch.Requests {
		look(plugin.Subject_SUBJECT_REQUEST, i, request.Target)
	}
	for i, file := range batch.Files {
		look(plugin.Subject_SUBJECT_FILE, i, file.Content)
	}
	return result
}

func (s *stand) Unpack(context.Context, *plugin.File, *os.File, host.Receiver) string {
	return host.Errored
}

func (s *stand) timesSeen(content string) int {
	return len(slices.DeleteFunc(slices.Clone(s.seen), func(seen string) bool { return seen != content }))
}

func valueStand(name string, scores map[string]float64) *stand {
	return newStand(&plugin.Description{Name: name, Values: plugin.Values_VALUES_ALL}, scores)
}

func seat(t *testing.T, detectors ...judge.Detector) *judge.Docket {
	t.Helper()
	panel, err := judge.NewPanel(detectors, nil)
	if err != nil {
		t.Fatal(err)
	}
	return panel.NewDocket()
}

// hear judges requests, given as targets, and files in one batch.
func hear(t *testing.T, docket *judge.Docket, subjects ...any) string {
	defer docket.Reset()
	var cases []judge.Case
	for _, s := range subjects {
		if file, ok := s.(*subject.File); ok {
			cases = append(cases, docket.AddFile(file, false))
		} else {
			cases = append(cases, docket.AddRequest(&subject.Request{Method: []byte("GET"), Target: []byte(s.(string))}))
		}
	}
	docket.Judge(t.Context())
	var outcomes []string
	for _, c := range cases {
		outcome := docket.Outcome(c)
		words := outcome.Problems
		for _, f := range outcome.Findings {
			words = append(words, fmt.Sprintf("%s(%s %v)", f.Detector, f.Field, f.Alerts))
		}
		outcomes = append(outcomes, strings.Join(words, " "))
	}
	return strings.Join(outcomes, "; ")
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestValuesAreJudgedOnceAndVerdictsDoNotDependOnIt(t *testing.T) {
	words := valueStand("words", map[string]float64{"evil": 0.9, "doubt": 0.2})
	docket := seat(t, words)
	for range 3 {
		expect(t, hear(t, docket, "/?a=evil&b=doubt", "/?b=fine", "/?c=evil&d=fine", "/?e=poison"),
			"words(query:a true); ; words(query:c true); detector.crashed")
	}
	for content, want := range map[string]int{"evil": 1, "doubt": 1, "fine": 1, "poison": 3} {
		if got := words.timesSeen(content); got != want {
			t.Errorf("%s was judged %d times, want %d", content, got, want)
		}
	}
}

func TestAttackIsFoundAmongManyValues(t *testing.T) {
	target := []byte("/?first=evil1")
	for i := range 20_000 {
		target = fmt.Appendf(target, "&a=%d", i)
	}
	docket := seat(t, valueStand("words", map[string]float64{"evil": 0.9}))
	expect(t, hear(t, docket, string(target)+"&last=evil2"), "words(query:first true) words(query:last true)")
}

func TestStatefulDetectorSeesEveryValue(t *testing.T) {
	counter := valueStand("counter", map[string]float64{"evil": 0.9})
	counter.description.Stateful = true
	docket := seat(t, counter)
	for range 2 {
		expect(t, hear(t, docket, "/?a=fine", "/?a=fine&b=evil"), "; counter(query:b true)")
	}
	if counter.timesSeen("fine") != 4 {
		t.Error(counter.seen)
	}
}

func TestReviewerSeesOnlyFindingsAndHasTheLastWord(t *testing.T) {
	first := valueStand("first", map[string]float64{"raised": 0.3, "cleared": 0.9, "sure": 1})
	second := newStand(&plugin.Description{Name: "second", Reviews: "first"}, map[string]float64{"raised": 0.9, "cleared": 0.1})
	expect(t, hear(t, seat(t, second, first), "/?a=raised", "/?a=cleared", "/?a=sure", "/?a=fine"),
		"first(query:a false) second(query:a true); ; first(query:a true); ")
	expect(t, strings.Join(second.seen, " "), "raised cleared sure")
	if _, err := judge.NewPanel([]judge.Detector{second}, nil); err == nil {
		t.Error("a reviewer was seated without the detector that it reviews")
	}
}

func TestSubjectsGoOnlyWhereTheyAreWanted(t *testing.T) {
	scores := map[string]float64{"evil": 0.9}
	requests := newStand(&plugin.Description{Name: "requests", Requests: true}, scores)
	documents := newStand(&plugin.Description{Name: "documents", FileTypes: []string{"application/pdf"}}, scores)
	unplain := newStand(&plugin.Description{Name: "unplain", Values: plugin.Values_VALUES_UNLESS_PLAIN}, scores)
	docket := seat(t, requests, documents, unplain, valueStand("all", nil))
	pdf := &subject.File{MediaType: "application/pdf", Content: []byte("evil pdf"), SHA256: [32]byte{1}}
	image := &subject.File{MediaType: "image/png", Content: []byte("evil png"), SHA256: [32]byte{2}}
	for range 2 {
		expect(t, hear(t, docket, image, pdf, "/?a=evil"), "; documents( true); requests( true)")
	}
	expect(t, strings.Join(documents.seen, " "), "evil pdf")
}

func TestShedWorkIsReportedAndNotRemembered(t *testing.T) {
	first := valueStand("first", map[string]float64{"raised": 0.3, "cleared": 0.9})
	second := newStand(&plugin.Description{Name: "second", Reviews: "first"}, map[string]float64{"raised": 0.9, "cleared": 0.1})
	docket := seat(t, first, second)
	for _, c := range []struct {
		level judge.Shedding
		want  string
	}{
		{judge.ShedAll, "shed.detectors; shed.detectors; shed.detectors"},
		{judge.ShedReviews, "shed.review; shed.review first(query:a true); "},
		{judge.ShedNothing, "first(query:a false) second(query:a true); ; "},
		{judge.ShedAll, "first(query:a false) second(query:a true); ; "},
	} {
		docket.Shed(c.level)
		expect(t, hear(t, docket, "/?a=raised", "/?a=cleared", "/?a=fine"), c.want)
	}
}

func TestFileIsJudgedAgainByAnotherModel(t *testing.T) {
	documents := newStand(&plugin.Description{Name: "documents", FileTypes: []string{"*"}}, nil)
	docket, file := seat(t, documents), &subject.File{Content: []byte("text")}
	for _, model := range []string{"1", "1", "2"} {
		documents.description.Model = model
		hear(t, docket, file)
	}
	expect(t, strings.Join(documents.seen, " "), "text text")
}
