package pdf

import (
	"iter"
	"slices"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A value is a stretch of PDF syntax, parsed only as far as it is asked. The zero value is a missing one.
type value struct {
	raw []byte
	// owner is the object that the value lies in, on which its decryption depends. A trailer has none.
	owner *object
}

func (v value) missing() bool  { return len(v.raw) == 0 }
func (v value) isDict() bool   { return hasPrefix(v.raw, "<<") }
func (v value) isArray() bool  { return hasPrefix(v.raw, "[") }
func (v value) isString() bool { return hasPrefix(v.raw, "(") || hasPrefix(v.raw, "<") && !v.isDict() }

// id tells one value from another with the same text.
func (v value) id() *byte { return &v.raw[0] }

func (v value) isStream() bool {
	return v.isDict() && v.owner != nil && v.owner.stream > 0 && v.id() == &v.owner.raw[0]
}

// name returns a name without its slash and escapes, or nil.
func (v value) name() []byte {
	if !hasPrefix(v.raw, "/") {
		return nil
	}
	return decodeName(v.raw[1:])
}

func (v value) is(name string) bool { return string(v.name()) == name }

func (v value) intOr(otherwise int) int {
	if n, ok := integer(v.raw); ok {
		return n
	}
	return otherwise
}

func (v value) reference() (number int, ok bool) {
	if v.missing() || v.raw[len(v.raw)-1] != 'R' {
		return 0, false
	}
	return integer(v.raw)
}

// items yields what an array or dictionary holds, unresolved. Any other value stands for an array of itself.
func (d *Document) items(v value) iter.Seq[value] {
	return func(yield func(value) bool) {
		at := 1
		if v.isDict() {
			at = 2
		} else if !v.isArray() {
			_ = v.missing() || yield(v)
			return
		}
		for {
			start, end, _ := span(v.raw, at, nil)
			if start == end || !d.spend(end-at) {
				return
			}
			if c := v.raw[start]; c != ']' && c != '>' && !yield(value{v.raw[start:end], v.owner}) {
				return
			}
			at = end
		}
	}
}

// entries yields a dictionary's keys with their unresolved values, passing over junk between them.
func (d *Document) entries(dict value) iter.Seq2[[]byte, value] {
	return func(yield func([]byte, value) bool) {
		if !dict.isDict() {
			return
		}
		var key []byte
		for item := range d.items(dict) {
			if key == nil {
				key = item.name()
				continue
			}
			if !yield(key, item) {
				return
			}
			key = nil
		}
	}
}

// get follows a path of keys. Of two equal keys the last holds, as in viewers.
func (d *Document) get(v value, path ...string) value {
	for _, want := range path {
		var found value
		for key, item := range d.entries(v) {
			if string(key) == want {
				found = item
			}
		}
		v = d.resolve(found)
	}
	return v
}

// resolve follows references to the current version of an object.
func (d *Document) resolve(v value) value {
	for range maxDepth {
		number, ok := v.reference()
		if !ok {
			return v
		}
		o := d.current[number]
		if o == nil {
			break
		}
		// Containers are charged as they are walked.
		if v = o.value(); !v.isDict() && !v.isArray() && !d.spend(len(v.raw)) {
			break
		}
	}
	return value{}
}

// reach visits each value that can be reached from root, once and in order. A reference leads to every
// version of its object, since viewers differ on which one holds in a damaged file. An array leads to
// its items, and a dictionary to the values of the given keys.
func (d *Document) reach(root value, seen map[*byte]bool, keys []string, visit func(value)) {
	for pending := []value{root}; len(pending) > 0 && d.spend(stepCost); {
		v := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; v.missing() || seen[v.id()] {
			continue
		}
		seen[v.id()] = true
		next := len(pending)
		if number, ok := v.reference(); ok {
			for o := d.latest[number]; o != nil && d.spend(stepCost); o = o.earlier {
				pending = append(pending, o.value())
			}
			continue
		}
		if v.isArray() {
			for item := range d.items(v) {
				if d.spend(stepCost) {
					pending = append(pending, item)
				}
			}
		} else {
			visit(v)
		}
		if len(keys) > 0 {
			for key, item := range d.entries(v) {
				if slices.Contains(keys, string(key)) {
					pending = append(pending, item)
				}
			}
		}
		slices.Reverse(pending[next:])
	}
}

// bytesOf returns the decrypted content of a string or stream.
func (d *Document) bytesOf(v value) []byte {
	switch {
	case v.isStream():
		return d.decode(v)
	case !v.isString() || !d.spend(len(v.raw)):
		return nil
	case d.crypt == nil || v.owner == nil || v.owner.packed:
		return decodeString(v.raw)
	}
	return d.crypt.decrypt(d.crypt.strings, v.owner, decodeString(v.raw))
}

// text returns a text string as UTF-8.
func (d *Document) text(v value) string {
	// PDFDocEncoding differs from this only in which punctuation its rarer bytes stand for.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(charmap.Windows1252.NewDecoder()), d.bytesOf(v))
	return string(decoded)
}
