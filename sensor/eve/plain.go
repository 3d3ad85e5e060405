package eve

// isPlain reports whether a byte is ASCII that stands for itself in a JSON string.
func isPlain(c byte) bool { return ' ' <= c && c < 0x80 && c != '"' && c != '\\' }

// allPlainSlowly is the twin of the vector code.
func allPlainSlowly(text string) bool {
	for i := range len(text) {
		if !isPlain(text[i]) {
			return false
		}
	}
	return true
}
