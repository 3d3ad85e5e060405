// Package literal finds fixed strings in traffic: one with a Needle, thousands at once with a Set.
package literal

// Needle is a string to look for.
type Needle struct {
	// Text is in lower case if the needle ignores case.
	Text string
	Fold bool
	// rare holds the places of the two bytes that a search looks for first, in order.
	rare [2]int32
}

// NewNeedle returns a needle for text, which must not be empty. fold ignores the case of ASCII letters.
func NewNeedle(text string, fold bool) Needle {
	n := Needle{Text: text}
	if fold {
		lowered := []byte(text)
		for i, c := range lowered {
			lowered[i] = lower[c]
			n.Fold = n.Fold || isLetter(c)
		}
		if string(lowered) != text {
			n.Text = string(lowered)
		}
	}
	first, second := 0, len(text)-1
	for i := range len(text) {
		if byteFrequency[n.Text[i]] < byteFrequency[n.Text[first]] {
			first = i
		}
	}
	for i := range len(text) {
		if n.Text[i] != n.Text[first] && (n.Text[second] == n.Text[first] || byteFrequency[n.Text[i]] < byteFrequency[n.Text[second]]) {
			second = i
		}
	}
	n.rare = [2]int32{int32(min(first, second)), int32(max(first, second))}
	return n
}

func isLetter(c byte) bool { return (c|caseBit)-'a' < 26 }

const caseBit = 0x20

var lower = func() (table [256]byte) {
	for c := range table {
		if table[c] = byte(c); isLetter(byte(c)) {
			table[c] |= caseBit
		}
	}
	return table
}()

// equal compares data with a text of its length, which is in lower case if fold is set.
func equal[T string | []byte](data []byte, text T, fold bool) bool {
	if !fold {
		return string(data) == string(text)
	}
	for i, c := range data {
		if lower[c] != text[i] {
			return false
		}
	}
	return true
}

// Index returns where the needle first stands in data, or -1.
func (n *Needle) Index(data []byte) int {
	at, _ := n.Search(data)
	return at
}

// Search is Index, and also returns its work in steps of a few nanoseconds. That is the same on any processor.
func (n *Needle) Search(data []byte) (at, work int) {
	const bytesPerStep, comparedPerStep = 128, 8
	places := len(data) - len(n.Text) + 1
	var fold byte
	if n.Fold {
		fold = caseBit
	}
	a, b := n.Text[n.rare[0]]|fold, n.Text[n.rare[1]]|fold
	for ; at < places; at++ {
		skip := findPair(data[at+int(n.rare[0]):][:places-at], data[at+int(n.rare[1]):], a, b, fold)
		if skip < 0 {
			break
		}
		at, work = at+skip, work+2+len(n.Text)/comparedPerStep
		if equal(data[at:at+len(n.Text)], n.Text, n.Fold) {
			return at, work + at/bytesPerStep
		}
	}
	return -1, work + 1 + len(data)/bytesPerStep
}

// findPairPlain returns the first i at which first holds a and second holds b, once fold is set in both, or -1.
func findPairPlain(first, second []byte, a, b, fold byte) int {
	second = second[:len(first)]
	for i, c := range first {
		if c|fold == a && second[i]|fold == b {
			return i
		}
	}
	return -1
}
