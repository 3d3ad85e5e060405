// Package prefetch asks the processor to bring memory into its cache, and does not wait for it.
package prefetch

import "unsafe"

// Value fetches what p points to.
func Value[T any](p *T) { lines(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// ForWriting fetches what p points to, and takes it from the caches of other cores.
func ForWriting[T any](p *T) { linesForWriting(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// Bytes fetches data.
func Bytes(data []byte) { lines(unsafe.Pointer(unsafe.SliceData(data)), uintptr(len(data))) }
