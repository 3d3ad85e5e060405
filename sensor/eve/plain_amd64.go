package eve

func allPlain(text string) bool {
	if len(text) < 16 {
		return allPlainSlowly(text)
	}
	return allPlainVectors(text)
}

// allPlainVectors needs at least 16 bytes.
//
//go:noescape
func allPlainVectors(text string) bool
