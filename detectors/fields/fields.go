// Package fields takes an HTTP request apart into the decoded values that an
// application would read. The sensor and model training share it.
//
// A value that has structure (JSON, XML, a URL, a form) is split and its pieces
// are treated in the same way; one that has escapes is decoded and tried again.
// What remains is a leaf, which is visited whole or, if long, in windows.
// Structure is told from content; Content-Type can add a reading, but take none away.
// The pieces of a value are disjoint and nesting is bounded, so time is linear in the
// request's size.
package fields

import (
	"hash/maphash"
	"regexp"
	"strings"
	"unsafe"

	"weir/detectors/plugin"
)

const (
	// Version changes whenever values change so much that models must be trained again.
	Version = 1
	// MaxValue is the length of the longest value visited. Longer ones come as windows.
	MaxValue = 256
	// LimitDepth is reported when a value was nested or escaped too many times to be read in full.
	LimitDepth = "fields.depth_limit"

	maxDepth     = 16
	maxNameParts = 16
	maxNameBytes = 128
	// maxKept is the largest buffer that is kept from one request to the next.
	maxKept = 256 << 10
)

// Memo is a set of keys whose content is known to be clean. The keys for the same bytes in the same
// place, which are asked about one after the other, differ only in their high half.
type Memo interface {
	Has(key uint64) bool
	Add(key uint64)
	// Expect says that a key will soon be asked about.
	Expect(key uint64)
}

// Field is one decoded value. It and its Value are valid only during the visit.
type Field struct {
	Place plugin.Place
	Value []byte
	// Key is a hash of Place and Value that is stable within this process only.
	Key uint64

	names [][]byte
	steps []string
}

// Name says where the value was, such as "query:id", "body:filter.q" or "path".
// It holds text from the request, cut to a bounded length, with "*" for what may be a token.
func (f *Field) Name() string {
	var parts []string
	for _, name := range f.names[:min(len(f.names), maxNameParts)] {
		parts = append(parts, longWord.ReplaceAllStringFunc(string(name[:min(len(name), maxNameBytes)]), withoutToken))
	}
	text := strings.Join(parts, ".")
	text = strings.ToValidUTF8(text[:min(len(text), maxNameBytes)], "?")
	place := PlaceName(f.Place)
	switch f.Place {
	case plugin.Place_PLACE_REFERER, plugin.Place_PLACE_USER_AGENT, plugin.Place_PLACE_HEADER:
		place, text = "header", strings.ToLower(text)
	}
	if text == "" {
		return place
	}
	return place + ":" + text
}

var (
	longWord  = regexp.MustCompile(`[[:alnum:]]{20,}`)
	twoDigits = regexp.MustCompile(`\d.*\d`)
)

// withoutToken hides a long word that looks random. Objects are often keyed by session or API key.
func withoutToken(word string) string {
	if twoDigits.MatchString(word) {
		return "*"
	}
	return word
}

// Steps lists the parsing and decoding that led to the value, outermost first.
func (f *Field) Steps() []string {
	return append([]string(nil), f.steps...)
}

// PlaceName is the lower-case name of a place, such as "query" or "user_agent".
func PlaceName(place plugin.Place) string {
	return strings.ToLower(strings.TrimPrefix(place.String(), "PLACE_"))
}

// Extractor finds fields. It is not safe for concurrent use, and stops
// allocating once its buffers have grown to the traffic.
type Extractor struct {
	memo      Memo
	skipPlain bool

	visit func(*Field) bool
	field Field
	// open counts the fields not known to be clean and the limits hit. Whatever
	// leaves it unchanged is clean throughout.
	open  int
	limit string
	// commented counts the values being read, one within the other, that have long comments.
	commented int
	// buffers[n] holds the output of the decoding step taken at depth n.
	buffers            [maxDepth + 1][]byte
	squeezed, stripped []byte
	large              bool // one of them is over maxKept
}

// New returns an Extractor. Values in memo, which may be nil, are not visited;
// the caller adds a Field's Key once it knows the field is clean. The Extractor
// adds keys of its own for headers, queries and bodies that are clean throughout.
// With skipPlain, values for which IsPlain holds are not visited either.
// Extractors that share a memo must agree on skipPlain.
func New(memo Memo, skipPlain bool) *Extractor {
	return &Extractor{memo: memo, skipPlain: skipPlain}
}

// Text visits the fields of a value that belongs to no request. See Request.
func (e *Extractor) Text(value []byte, visit func(*Field) (clean bool)) (limit string) {
	e.begin(visit)
	e.field.Place = plugin.Place_PLACE_TEXT
	e.value(value)
	return e.end()
}

func (e *Extractor) begin(visit func(*Field) bool) {
	e.visit, e.limit = visit, ""
}

// end frees the buffers that only a huge request needs, and returns the limit that was hit.
func (e *Extractor) end() (limit string) {
	if e.large {
		*e = Extractor{memo: e.memo, skipPlain: e.skipPlain, limit: e.limit}
	}
	return e.limit
}

// A reading is a way to take bytes apart. The same bytes can be clean under one and not another.
type reading uint64

const (
	asLeaf reading = iota
	asValue
	asFormValue
	asForm
	asBody
	asClaimedForm
	asPath
	asHeader
)

var seed = maphash.MakeSeed()

// hash takes b in one piece, which maphash.Bytes does not.
func hash(b []byte) uint64 {
	return maphash.Comparable(seed, unsafe.String(unsafe.SliceData(b), len(b)))
}

// key binds a content hash to everything else that decides which fields come of it.
func (e *Extractor) key(content uint64, how reading) uint64 {
	if how == asLeaf {
		return bind(content, e.field.Place, how, 0)
	}
	return bind(content, e.field.Place, how, len(e.field.steps)+e.commented<<8)
}

// spread is odd, and takes small numbers far apart.
const spread = 0x9e3779b97f4a7c15

func bind(content uint64, place plugin.Place, how reading, depth int) uint64 {
	return content ^ uint64(place)*spread ^ (uint64(depth)<<8+uint64(how))*spread<<32
}

// once reads b unless it is known to be clean, and remembers it if it proves so.
func (e *Extractor) once(b []byte, how reading, read func(*Extractor, []byte)) {
	if e.memo == nil {
		read(e, b)
		return
	}
	if key := e.key(hash(b), how); !e.memo.Has(key) {
		open := e.open
		read(e, b)
		e.remember(key, open)
	}
}

func (e *Extractor) knows(key uint64) bool { return e.memo != nil && e.memo.Has(key) }

// remember adds key to the memo, if nothing was left open since the count was as given.
func (e *Extractor) remember(key uint64, open int) {
	if e.open == open && e.memo != nil {
		e.memo.Add(key)
	}
}

func (e *Extractor) emit(value []byte) {
	if len(value) == 0 || e.skipPlain && IsPlain(value) {
		return
	}
	key := e.key(hash(value), asLeaf)
	if e.knows(key) {
		return
	}
	e.field.Value, e.field.Key = value, key
	if !e.visit(&e.field) {
		e.open++
	}
}

// descend records a step, or reports that the depth limit forbids it.
func (e *Extractor) descend(step string) bool {
	if len(e.field.steps) >= maxDepth {
		e.giveUp()
		return false
	}
	e.pushStep(step)
	return true
}

func (e *Extractor) giveUp() {
	e.limit = LimitDepth
	e.open++
}

func (e *Extractor) pushStep(step string) { e.field.steps = append(e.field.steps, step) }
func (e *Extractor) popStep()             { e.field.steps = e.field.steps[:len(e.field.steps)-1] }
func (e *Extractor) pushName(name []byte) { e.field.names = append(e.field.names, name) }
func (e *Extractor) popName()             { e.field.names = e.field.names[:len(e.field.names)-1] }

// buffer lends the current depth's scratch space, empty and with room for size bytes.
func (e *Extractor) buffer(size int) []byte { return e.lend(&e.buffers[len(e.field.steps)], size) }

func (e *Extractor) lend(b *[]byte, size int) []byte {
	if cap(*b) < size {
		*b, e.large = make([]byte, 0, size+size/4), e.large || size > maxKept
	}
	return (*b)[:0]
}
