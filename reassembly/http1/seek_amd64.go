package http1

//go:noescape
func seekLineEnd(data []byte) (colon, end int)
