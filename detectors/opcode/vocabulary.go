package opcode

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"weir/detectors/x86"
)

// A Vocabulary turns listings into a model's input: a column for each gram of each set, in order.
// It is safe for concurrent use.
type Vocabulary struct {
	Method Method `json:"method"`
	// Alphabet, if given, says as which mnemonic each one counts, and those that it lacks are
	// skipped. It lets a listing resemble one from the disassembler that made a training table.
	Alphabet map[string]string `json:"alphabet"`
	Sets     []*Set            `json:"sets"`

	// letters is Alphabet by Op.
	letters []x86.Op
}

const skipped x86.Op = x86.MaxOps

// A Set lists n-grams of one unit and length.
type Set struct {
	Unit  Unit     `json:"unit"`
	N     int      `json:"n"`
	Grams []string `json:"grams"`
	// Frequencies divides each count by the number of all such n-grams in the file.
	Frequencies bool `json:"frequencies"`

	// buckets holds the first of a chain of entries. Entry 0 matches nothing, and entry i is Grams[i-1].
	buckets [1 << bucketBits]uint16
	entries []entry
}

type entry struct {
	gram gram
	next uint16
}

const bucketBits = 16

func hash(g gram) uint16 { return uint16(g * 0x9e3779b97f4a7c15 >> (64 - bucketBits)) }

// direct says whether each gram is short enough to be the number of its own bucket.
func (s *Set) direct() bool { return s.N == 1 || s.N == 2 && s.Unit == Bytes }

// ParseVocabulary reads a vocabulary from JSON.
func ParseVocabulary(text []byte) (*Vocabulary, error) {
	v := &Vocabulary{}
	if err := json.Unmarshal(text, v); err != nil {
		return nil, err
	}
	if err := v.Method.Check(); err != nil {
		return nil, err
	}
	if len(v.Alphabet) > 0 {
		v.letters = slices.Repeat([]x86.Op{skipped}, x86.MaxOps)
	}
	for name, letter := range v.Alphabet {
		pair, err := Mnemonics.parse(name+" "+letter, 2)
		if err != nil {
			return nil, err
		}
		v.letters[pair>>symbolBits] = x86.Op(pair)
	}
	for _, set := range v.Sets {
		if err := set.index(); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func (s *Set) index() error {
	if s == nil || s.N < 1 || s.N > MaxN || len(s.Grams) >= math.MaxUint16 {
		return fmt.Errorf("a set must have an n from 1 to %d, and under %d grams", MaxN, math.MaxUint16)
	}
	if err := s.Unit.Check(); err != nil {
		return err
	}
	s.entries = make([]entry, 1, 1+len(s.Grams))
	seen := map[gram]bool{}
	for _, text := range s.Grams {
		g, err := s.Unit.parse(text, s.N)
		if err != nil {
			return err
		}
		if seen[g] {
			return fmt.Errorf("%q is listed twice", text)
		}
		seen[g] = true
		bucket := &s.buckets[hash(g)]
		if s.direct() {
			bucket = &s.buckets[uint16(g>>symbolBits<<8)|uint16(g)]
		}
		s.entries = append(s.entries, entry{g, *bucket})
		*bucket = uint16(len(s.entries) - 1)
	}
	return nil
}

// Columns returns the length of a vector.
func (v *Vocabulary) Columns() (columns int) {
	for _, set := range v.Sets {
		columns += len(set.Grams)
	}
	return columns
}

// Vector returns the columns for l. It changes l.Ops as the alphabet says.
func (v *Vocabulary) Vector(l *Listing) []float32 {
	if v.letters != nil {
		kept := l.Ops[:0]
		for _, op := range l.Ops {
			if letter := v.letters[op]; letter != skipped {
				kept = append(kept, letter)
			}
		}
		l.Ops = kept
	}
	x := make([]float32, 0, v.Columns())
	for _, set := range v.Sets {
		if set.Unit == Bytes {
			x = appendColumns(x, set, l.Code)
		} else {
			x = appendColumns(x, set, l.Ops)
		}
	}
	return x
}

// lanes is how many counters an entry has. Neighbouring symbols use different ones, so that
// one's increment need not wait for the last one's.
const lanes = 4

func appendColumns[S symbol](x []float32, set *Set, sequence []S) []float32 {
	counts := make([][lanes]uint32, len(set.entries))
	if set.direct() {
		countDirect(counts, set, sequence)
	} else {
		countHashed(counts, set, sequence)
	}
	total := 1.0
	if set.Frequencies {
		total = max(1, float64(len(sequence)-set.N+1))
	}
	for _, count := range counts[1:] {
		x = append(x, float32(float64(count[0]+count[1]+count[2]+count[3])/total))
	}
	return x
}

func countDirect[S symbol](counts [][lanes]uint32, set *Set, sequence []S) {
	if set.N == 1 {
		for at, s := range sequence {
			counts[set.buckets[s]][at&(lanes-1)]++
		}
		return
	}
	for at := 1; at < len(sequence); at++ {
		counts[set.buckets[uint16(sequence[at-1])<<8|uint16(sequence[at])]][at&(lanes-1)]++
	}
}

func countHashed[S symbol](counts [][lanes]uint32, set *Set, sequence []S) {
	entries, buckets := set.entries[:len(counts)], &set.buckets
	recent, mask := beforeStart, maskOf(set.N)
	for at, s := range sequence {
		recent = recent<<symbolBits | gram(s)
		g := recent & mask
		// Hits and misses come in no order, so only a collision, which is rare, takes a branch.
		for i := buckets[hash(g)]; ; {
			var hit uint32
			if entries[i].gram == g {
				hit = 1
			}
			counts[i][at&(lanes-1)] += hit
			if i = entries[i].next; i == 0 {
				break
			}
		}
	}
}

// Describe says in words that a column has the given value.
func (v *Vocabulary) Describe(column int, value float32) string {
	for _, set := range v.Sets {
		if column >= len(set.Grams) {
			column -= len(set.Grams)
			continue
		}
		noun, text := map[Unit]string{Mnemonics: "instructions", Bytes: "bytes"}[set.Unit], set.Grams[column]
		switch {
		case value == 0:
			return fmt.Sprintf("its %s never include «%s»", noun, text)
		case set.Frequencies:
			return fmt.Sprintf("«%s» is %.2g%% of its %s", text, 100*value, noun)
		}
		return fmt.Sprintf("its %s include %.0f × «%s»", noun, value, text)
	}
	return ""
}
