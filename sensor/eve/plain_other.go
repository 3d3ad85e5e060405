//go:build !amd64

package eve

func allPlain(text string) bool { return allPlainSlowly(text) }
