// Package prefetch asks the processor to bring memory into its cache, and does not wait for it.
package prefetch

import "unsafe"

// Value fetches what p points to.
func Value[T any](p *T) { lines(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// Pair fetches the starts of two values.
func Pair[A, B any](a *A, b *B) { pair(unsafe.Pointer(a), unsafe.Pointer(b)) }

// ForWriting fetches what p points to, and takes it from the caches of other cores.
func ForWriting[T any](p *T) { linesForWriting(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// enough is how much of a slice is fetched. Past that, the processor sees the pattern.
const enough = 1536

// Slice fetches the start of data.
func Slice[T any](data []T) {
	if len(data) > 0 {
		lines(unsafe.Pointer(&data[0]), min(uintptr(len(data))*unsafe.Sizeof(data[0]), enough))
	}
}

// Capacity fetches, for writing, the start of an empty slice's array.
func Capacity[T any](empty []T) {
	if all := empty[:cap(empty)]; len(all) > 0 {
		linesForWriting(unsafe.Pointer(&all[0]), min(uintptr(len(all))*unsafe.Sizeof(all[0]), enough))
	}
}

// Room fetches, for writing, what lies a little past the end of text, which has just grown by size bytes.
func Room(text []byte, size int) {
	if room := text[len(text):cap(text)]; len(room) > 2*enough {
		linesForWriting(unsafe.Pointer(&room[enough]), uintptr(min(size, enough)))
	}
}
