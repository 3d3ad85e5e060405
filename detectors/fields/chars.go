package fields

// traits says which sets a byte belongs to.
type traits uint8

const (
	plainChar  traits = 1 << iota // letters, digits, underscore, hyphen
	nameChar                      // usual in a parameter's name
	hostChar                      // usual in a URL's host and port
	base64Char                    // either alphabet
	spaceChar
	textChar  // printable ASCII and white space
	solidChar // is no control character, and begins no comment
	wordsChar // usual in a name that people read
)

const alphanumerics = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

var traitsOf = func() (table [256]traits) {
	for trait, members := range map[traits]string{
		plainChar:  alphanumerics + "_-",
		nameChar:   alphanumerics + "_-.[]%$:@",
		hostChar:   alphanumerics + "_-.:",
		base64Char: alphanumerics + "_-+/",
		spaceChar:  " \t\r\n\v\f",
	} {
		for _, c := range []byte(members) {
			table[c] |= trait
		}
	}
	for c := range table {
		if ' ' <= c && c <= '~' || table[c]&spaceChar != 0 {
			table[c] |= textChar
		}
		if (c >= ' ' || table[c]&spaceChar != 0) && c != '/' && c != '-' && c != '#' {
			table[c] |= solidChar
		}
		if table[c]&nameChar != 0 || c == ' ' || c == '+' || c >= 0x80 {
			table[c] |= wordsChar
		}
	}
	return table
}()

func is(c byte, trait traits) bool { return traitsOf[c]&trait != 0 }

func isControl(c byte) bool { return c < ' ' && !is(c, spaceChar) }

// controlCount lets control characters be counted without a branch.
var controlCount = func() (table [256]uint8) {
	for c := range table {
		if isControl(byte(c)) {
			table[c] = 1
		}
	}
	return table
}()

// span is the length of the longest prefix of b whose bytes have the trait.
func span(b []byte, trait traits) int {
	for i, c := range b {
		if !is(c, trait) {
			return i
		}
	}
	return len(b)
}

// IsPlain reports whether value holds only ASCII letters, digits, underscores and single hyphens.
func IsPlain(value []byte) bool {
	for i, c := range value {
		if !is(c, plainChar) || c == '-' && i > 0 && value[i-1] == '-' {
			return false
		}
	}
	return true
}

// digit returns the value of c as a digit in bases up to 16, and 255 if it is none.
func digit(c byte) byte { return digits[c] }

var digits = alphabet("0123456789abcdef", "0123456789ABCDEF")

// alphabet maps each byte to its position in one of the spellings, or to 255.
func alphabet(spellings ...string) (table [256]byte) {
	for c := range table {
		table[c] = 255
	}
	for _, spelling := range spellings {
		for position, c := range []byte(spelling) {
			table[c] = byte(position)
		}
	}
	return table
}

// number reads up to most digits from the start of b. Values beyond Unicode saturate.
func number(b []byte, base byte, most int) (value rune, length int) {
	for length < min(len(b), most) && digit(b[length]) < base {
		value = min(value*rune(base)+rune(digit(b[length])), 1<<21)
		length++
	}
	return value, length
}
