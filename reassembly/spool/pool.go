package spool

import pool "github.com/libp2p/go-buffer-pool"

// Append is the built-in append on recycled memory. buffer must be nil or from Append, and
// nothing else may point into it.
func Append(buffer, data []byte) []byte {
	if size := len(buffer) + len(data); size > cap(buffer) {
		grown := pool.Get(size)[:len(buffer)]
		copy(grown, buffer)
		Recycle(buffer)
		buffer = grown
	}
	return append(buffer, data...)
}

// Recycle takes back a result of Append that is no longer used.
func Recycle(buffer []byte) {
	if buffer != nil {
		pool.Put(buffer)
	}
}
