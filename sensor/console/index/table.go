package index

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"weir/rules/suppress"
)

// Kind is what the alerts of one signature share.
type Kind struct {
	SID       uint32 `json:"sid"`
	Signature string `json:"signature"`
	Category  string `json:"category"`
	Severity  int    `json:"severity"`
	// Basis is empty for an alert that is not weir's.
	Basis string `json:"basis"`
	Class string `json:"class"`
}

// numbering gives each distinct value the next number.
type numbering[T comparable] struct {
	values  []T
	numbers map[T]uint32
}

// of keeps own(value), if the value is new.
func (n *numbering[T]) of(value T, own func(T) T) uint32 {
	number, known := n.numbers[value]
	if !known {
		number, value = uint32(len(n.values)), own(value)
		n.values, n.numbers[value] = pushed(n.values, value), number
	}
	return number
}

type table struct {
	rows  []row
	words numbering[string]
	kinds numbering[Kind]
	seed  maphash.Seed
	// groups numbers the hashes of each kind with its source and destination.
	groups numbering[uint64]
	// recent has the numbers of some words by their hashes. Paths and payloads are looked up only
	// there, as a map of a million of them would take longer to fill than the logs to parse.
	recent []recentWord
}

type recentWord struct{ tag, word uint32 }

const maxRecent = 1 << 18

func newTable() table {
	return table{
		words:  numbering[string]{[]string{""}, map[string]uint32{"": 0}},
		kinds:  numbering[Kind]{numbers: map[Kind]uint32{}},
		groups: numbering[uint64]{numbers: map[uint64]uint32{}},
		seed:   maphash.MakeSeed(),
	}
}

func (t *table) add(a *draftAlert) {
	r := a.row
	for column, text := range a.texts {
		if text = cut(text); text != "" && column < columnPath {
			r.words[column] = t.words.of(text, strings.Clone)
		} else if text != "" {
			r.words[column] = t.looseWord(text)
		}
	}
	r.kind = t.kinds.of(a.kind, func(k Kind) Kind {
		return Kind{k.SID, strings.Clone(k.Signature), strings.Clone(k.Category), k.Severity, strings.Clone(k.Basis), strings.Clone(k.Class)}
	})
	r.group = t.groups.of(maphash.Comparable(t.seed, [3]uint32{r.kind, r.words[columnSource], r.words[columnDestination]}), func(g uint64) uint64 { return g })
	t.rows = pushed(t.rows, r)
}

func (t *table) looseWord(text string) uint32 {
	// It grows with the table, and forgets when it does: that costs only a word stored twice.
	if len(t.recent) < min(16*len(t.words.values), maxRecent) {
		t.recent = make([]recentWord, min(128*len(t.words.values), maxRecent))
	}
	hash := maphash.String(t.seed, text)
	slot := &t.recent[hash%uint64(len(t.recent))]
	if tag := uint32(hash >> 32); slot.tag != tag || t.words.values[slot.word] != text {
		*slot, t.words.values = recentWord{tag, uint32(len(t.words.values))}, pushed(t.words.values, strings.Clone(text))
	}
	return slot.word
}

// pushed is append, but doubles a long slice too.
func pushed[T any](list []T, item T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, item)
}

// only returns a table of some of t's rows.
func (t *table) only(rows []row) table {
	next := newTable()
	for i := range rows {
		a := draftAlert{row: rows[i], kind: t.kinds.values[rows[i].kind]}
		for column, word := range a.words {
			a.texts[column] = t.words.values[word]
		}
		next.add(&a)
	}
	return next
}

func (t *table) text(r *row, column int) string { return t.words.values[r.words[column]] }

// Cursor says how much of the table a reader has.
type Cursor struct {
	Epoch uint32 `json:"epoch"`
	Rows  int    `json:"rows"`
	Words int    `json:"words"`
	Kinds int    `json:"kinds"`
}

// Table returns the alerts after a cursor, or all of them if it is of another epoch:
//
//	the length of the head, as a uint32, and 4 bytes of padding
//	the head: JSON, padded with blanks to a multiple of 8
//	time, id and flow, each a column of float64
//	source, destination, site, path, fields, gist, hash, kind, group and outcome, each a column of uint32
//
// All are little-endian. ui/table.js reads it.
func (x *Index) Table(from Cursor) []byte {
	x.lock.RLock()
	defer x.lock.RUnlock()
	t := &x.table
	to := Cursor{x.epoch, len(t.rows), len(t.words.values), len(t.kinds.values)}
	if from.Epoch != to.Epoch || uint(from.Rows) > uint(to.Rows) || uint(from.Words) > uint(to.Words) || uint(from.Kinds) > uint(to.Kinds) {
		from = Cursor{Epoch: to.Epoch}
	}
	rows := t.rows[from.Rows:]
	head := map[string]any{"from": from, "to": to, "groups": len(t.groups.values), "words": t.words.values[from.Words:], "kinds": t.kinds.values[from.Kinds:]}
	const wideColumns, narrowColumns = 3, textColumns + 3
	size := 4096 + len(rows)*(8*wideColumns+4*narrowColumns)
	for _, word := range t.words.values[from.Words:] {
		size += len(word) + len(`"", `)
	}
	out, _ := json.Append(make([]byte, 8, size), head, json.SortMapKeys) // plain types
	out = append(out, "        "[:7-(len(out)+7)%8]...)
	le, n := binary.LittleEndian, len(rows)
	le.PutUint32(out, uint32(len(out)-8))

	start := len(out)
	out = append(out, make([]byte, n*(8*wideColumns+4*narrowColumns))...)
	wide, narrow := out[start:], out[start+8*wideColumns*n:]
	for i := range rows {
		r := &rows[i]
		for column, value := range [wideColumns]float64{r.time, float64(r.id), float64(r.flow)} {
			le.PutUint64(wide[8*(column*n+i):], math.Float64bits(value))
		}
		values := [narrowColumns]uint32{textColumns: r.kind, r.group, r.outcome}
		copy(values[:], r.words[:])
		for column, value := range values {
			le.PutUint32(narrow[4*(column*n+i):], value)
		}
	}
	return out
}

// Dismissed returns a bit for each alert, set if the suppressions would now silence it, or nil if there are none.
func (x *Index) Dismissed(set *suppress.Set) []byte {
	if set.Empty() {
		return nil
	}
	x.lock.RLock()
	defer x.lock.RUnlock()
	t := &x.table
	named := map[string]bool{}
	sids := map[uint32]bool{}
	for _, s := range set.All {
		named[s.Class], sids[s.SID] = true, true
	}
	bits, now := make([]byte, (len(t.rows)+7)/8), time.Now()
	for i := range t.rows {
		r := &t.rows[i]
		kind := &t.kinds.values[r.kind]
		if kind.Basis == "" || !sids[kind.SID] && (kind.Class == "" || !named[kind.Class]) {
			continue
		}
		// What was cut off may lead to another page, or name another field.
		if len(t.text(r, columnPath)) == maxWord || len(t.text(r, columnFields)) == maxWord {
			continue
		}
		seen := suppress.Sighting{
			SID: kind.SID, Class: kind.Class, Site: t.text(r, columnSite), Path: t.text(r, columnPath), SHA256: t.text(r, columnHash),
			Source: addressOf(t.text(r, columnSource)), Destination: addressOf(t.text(r, columnDestination)),
		}
		if fields := t.text(r, columnFields); fields != "" {
			seen.Fields = strings.Split(fields, "\n")
		}
		if covering := set.Covering(&seen); covering != nil && !raisedDespite(covering, time.UnixMilli(int64(r.time)), now) {
			bits[i/8] |= 1 << (i % 8)
		}
	}
	return bits
}

// raisedDespite reports whether an alert came when the suppressions were all there. The sensor sees
// more of a request than it logs, such as a second Host, so such an alert must stay in view.
func raisedDespite(covering []*suppress.Suppression, raised, now time.Time) bool {
	const pickedUp = 2 * time.Second
	return raised.Before(now) && !slices.ContainsFunc(covering, func(s *suppress.Suppression) bool { return raised.Before(s.Added.Add(pickedUp)) })
}
