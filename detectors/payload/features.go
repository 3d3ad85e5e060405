package payload

import (
	"fmt"
	"math/bits"

	"weir/detectors/fields"
	"weir/detectors/plugin"
)

// termsVersion changes whenever the same value would give other terms or counts.
const termsVersion = 1

// FeatureVersion names the extraction and features that a bundle must have been trained on.
var FeatureVersion = fmt.Sprintf("fields/%d terms/%d", fields.Version, termsVersion)

// Term is one n-gram of a value: its hash and the bytes that it covers.
type Term struct {
	Hash       uint32
	Start, End int32
}

// Positions in Features.Counts.
const (
	countBytes = iota
	countTokens
	countSpecials
	countSpecialKinds
	countSpecialPercent
	countListedWords
	countOtherWords
	countFamilies
	countListedPercent
	countQuotes
	countAngles
	countBrackets
	countSeparators
	countSlashes
	countControls
	countOddSingleQuote
	countOddDoubleQuote
	countUnopened
	countInPath
	countInFilename
	// NumCounts is the length of Features.Counts.
	NumCounts
)

// Features are what the forest knows of a value. The zero value is ready for
// use, and Compute reuses its memory.
type Features struct {
	// Terms holds n-grams of four kinds, repeats included: up to three shapes; up
	// to three tokens as spelt, without white space; up to four outlines; and pairs
	// of successive listed words, whatever stands between them.
	Terms []Term
	// Counts holds the length and counts of special characters.
	Counts [NumCounts]uint16

	tokens []token
}

// Compute replaces f with the features of a value of at most fields.MaxValue bytes.
func (f *Features) Compute(value []byte, place plugin.Place) {
	f.read(value, place)
	f.derive(len(value), place)
}

// read finds the tokens.
func (f *Features) read(value []byte, place plugin.Place) {
	f.tokens = tokenize(f.tokens[:0], value)
	// What is suspicious at the start of a path or the end of a file name is not so elsewhere.
	switch place {
	case plugin.Place_PLACE_PATH:
		f.tokens[0].text, f.tokens[0].shape = shapePathStart, shapePathStart
	case plugin.Place_PLACE_FILENAME:
		end := &f.tokens[len(f.tokens)-1]
		end.text, end.shape = shapeFilenameEnd, shapeFilenameEnd
	}
}

// derive works out the rest, for which it needs nothing of the value but its tokens and length.
func (f *Features) derive(length int, place plugin.Place) {
	f.Terms = f.Terms[:0]
	f.addShapes()
	f.addSpellings()
	f.addOutlines()
	f.addPairs()
	f.count(length, place)
}

// Each kind of term has its own seed.
const (
	seedShapes uint32 = 0x51ed270b * (iota + 1) & 0xffffffff
	seedSpellings
	seedOutlines
	seedPairs
)

func extend(hash, next uint32) uint32 {
	return bits.RotateLeft32((hash^next)*0x85ebca6b, 13) * 0xc2b2ae35
}

func (f *Features) addShapes() {
	for i, first := range f.tokens {
		hash := seedShapes
		for _, last := range f.tokens[i:min(i+3, len(f.tokens))] {
			hash = extend(hash, last.shape)
			f.Terms = append(f.Terms, Term{hash, first.start, last.end})
		}
	}
}

func (f *Features) addSpellings() {
	var one, two Term // the n-grams that end at the previous token
	for i, t := range f.tokens {
		if t.text == ' ' {
			continue
		}
		alone := Term{extend(seedSpellings, t.text), t.start, t.end}
		if t.text != t.shape {
			f.Terms = append(f.Terms, alone)
		}
		if i > 0 {
			if two.Hash != 0 {
				f.Terms = append(f.Terms, Term{extend(two.Hash, t.text), two.Start, t.end})
			}
			two = Term{extend(one.Hash, t.text), one.Start, t.end}
			f.Terms = append(f.Terms, two)
		}
		one = alone
	}
}

// outline is a shape with the distinctions removed that an attacker can choose
// freely: which quote, which command separator, which slash, which name.
func outline(shape uint32) uint32 {
	switch shape {
	case ' ', '+', shapeComment, shapeSplit:
		return ' '
	case '"':
		return '\''
	case '|', '&', '\n', '`':
		return ';'
	case '\\':
		return '/'
	case shapeLetter, shapeIdentifier, shapeForeign:
		return shapeWord
	case shapeHexNumber:
		return shapeNumber
	}
	return shape
}

func (f *Features) addOutlines() {
	var open [3]Term // the n-grams of one to three outlines that end at the previous one
	known, previous := 0, uint32(' ')
	for _, t := range f.tokens {
		o := outline(t.shape)
		if o == ' ' || o == previous && (o == ';' || o == '/' || o == ')' || o == shapeWord) {
			continue
		}
		for n := known - 1; n >= 0; n-- {
			longer := Term{extend(open[n].Hash, o), open[n].Start, t.end}
			f.Terms = append(f.Terms, longer)
			if n+1 < len(open) {
				open[n+1] = longer
			}
		}
		open[0] = Term{extend(seedOutlines, o), t.start, t.end}
		known, previous = min(known+1, len(open)), o
	}
}

func (f *Features) addPairs() {
	var previous token
	for _, t := range f.tokens {
		if t.shape < shapeHandler {
			continue
		}
		if previous.shape != 0 {
			f.Terms = append(f.Terms, Term{extend(extend(seedPairs, previous.shape), t.shape), previous.start, t.end})
		}
		previous = t
	}
}

// counted gives the count that a special character adds to, if any.
var counted = func() (table [256]uint8) {
	for c := range byte(' ') {
		table[c] = countControls
	}
	for count, members := range map[uint8]string{
		countQuotes: "'\"`", countAngles: "<>", countBrackets: "(){}[]", countSeparators: ";|&\n", countSlashes: `/\`,
	} {
		for _, c := range []byte(members) {
			table[c] = count
		}
	}
	return table
}()

func (f *Features) count(length int, place plugin.Place) {
	c := &f.Counts
	*c = [NumCounts]uint16{countBytes: uint16(length), countTokens: uint16(len(f.tokens) - 2)}
	var specials [2]uint64
	var families uint64
	depth := 0
	for _, t := range f.tokens[1 : len(f.tokens)-1] {
		switch {
		case t.shape >= shapeHandler:
			c[countListedWords]++
			families |= 1 << ((t.shape - shapeHandler) % 64)
		case t.shape >= shapeWord:
			c[countOtherWords]++
		case t.shape != ' ':
			c[countSpecials]++
			specials[t.shape/64%2] |= 1 << (t.shape % 64)
			if count := counted[t.shape]; count != countBytes {
				c[count]++
			}
		}
		switch t.shape {
		case '\'':
			c[countOddSingleQuote] ^= 1
		case '"':
			c[countOddDoubleQuote] ^= 1
		case '(':
			depth++
		case ')':
			// An injection closes brackets that it never opened.
			if depth == 0 {
				c[countUnopened]++
			}
			depth = max(0, depth-1)
		}
	}
	c[countSpecialKinds] = uint16(bits.OnesCount64(specials[0]) + bits.OnesCount64(specials[1]))
	c[countFamilies] = uint16(bits.OnesCount64(families))
	c[countSpecialPercent] = 100 * c[countSpecials] / max(1, c[countTokens])
	c[countListedPercent] = 100 * c[countListedWords] / max(1, c[countListedWords]+c[countOtherWords])
	switch place {
	case plugin.Place_PLACE_PATH:
		c[countInPath] = 1
	case plugin.Place_PLACE_FILENAME:
		c[countInFilename] = 1
	}
}
