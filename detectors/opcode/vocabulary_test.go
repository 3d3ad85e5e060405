package opcode_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weir/detectors/opcode"
	"weir/detectors/pe/petest"
)

func parse(t testing.TB, v opcode.Vocabulary) *opcode.Vocabulary {
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := opcode.ParseVocabulary(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// Thousands of grams share buckets, so this also tests the chains.
func TestCountsAreThoseOfPlainCounting(t *testing.T) {
	text := make([]byte, 8000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	copy(text, text[4000:6000])
	opcode.List(build(t, petest.Image{}, text), opcode.Sweep, func(l *opcode.Listing) {
		for unit, spelt := range map[opcode.Unit]string{opcode.Mnemonics: fmt.Sprint(l.Ops), opcode.Bytes: fmt.Sprintf("% x", l.Code)} {
			words := strings.Fields(strings.Trim(spelt, "[]"))
			for i, tally := range l.Commonest(unit, len(words)) {
				n, want := i+1, map[string]int{}
				for at := range len(words) - i {
					want[strings.Join(words[at:at+n], " ")]++
				}
				if tally.Total != len(words)-i || !maps.Equal(tally.Counts, want) {
					t.Errorf("%s-%d: Commonest differs", unit, n)
				}
				grams := slices.Sorted(maps.Keys(want))[len(want)/2:]
				sets := []*opcode.Set{{Unit: unit, N: n, Grams: grams}, {Unit: unit, N: n, Grams: grams, Frequencies: true}}
				x := parse(t, opcode.Vocabulary{Method: opcode.Sweep, Sets: sets}).Vector(l)
				for column, gram := range grams {
					if count := float32(want[gram]); x[column] != count || x[len(grams)+column] != count/float32(tally.Total) {
						t.Fatalf("%s: got %g and %g, want %g of %d", gram, x[column], x[len(grams)+column], count, tally.Total)
					}
				}
			}
		}
	})
}

func TestCommonestKeepsTheTop(t *testing.T) {
	opcode.List(build(t, petest.Image{}, code("50 50 c3")), opcode.Sweep, func(l *opcode.Listing) {
		got := fmt.Sprint(l.Commonest(opcode.Bytes, 1))
		if want := "[{3 map[50:2]} {2 map[50 50:1]} {1 map[50 50 c3:1]} {0 map[]}]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestAlphabetRenamesAndSkips(t *testing.T) {
	v := parse(t, opcode.Vocabulary{
		Method:   opcode.Sweep,
		Alphabet: map[string]string{"push": "push", "inc": "add", "dec": "add"},
		Sets:     []*opcode.Set{{Unit: opcode.Mnemonics, N: 2, Grams: []string{"push add", "add add", "add push"}, Frequencies: true}},
	})
	opcode.List(build(t, petest.Image{}, code("50 90 40 48 c3")), v.Method, func(l *opcode.Listing) {
		if x := v.Vector(l); !slices.Equal(x, []float32{0.5, 0.5, 0}) {
			t.Errorf("got %v", x)
		}
	})
}

func TestFaultyVocabulariesAreRefused(t *testing.T) {
	for text, cause := range map[string]string{
		`{"method": "sweep", "sets": [{"unit": "bytes", "n": 1, "grams": ["ff", "FF"]}]}`: "twice",
		`{"method": "guess"}`:                                                       "method",
		`{"method": "sweep", "sets": [null]}`:                                       "a set must",
		`{"method": "sweep", "sets": [{"unit": "bytes", "n": 5}]}`:                  "a set must",
		`{"method": "sweep", "sets": [{"unit": "words", "n": 1}]}`:                  "unit",
		`{"method": "sweep", "sets": [{"unit": "bytes", "n": 2, "grams": ["00"]}]}`: "no 2-gram",
		`{"method": "sweep", "alphabet": {"jz": "je"}}`:                             `"jz" is not among the mnemonics`,
	} {
		if _, err := opcode.ParseVocabulary([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %s", text, err, cause)
		}
	}
}
