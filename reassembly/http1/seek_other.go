//go:build !amd64

package http1

func seekLineEnd(data []byte) (colon, end int) { return seekLineEndPlainly(data) }
