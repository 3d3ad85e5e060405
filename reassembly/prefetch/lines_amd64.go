package prefetch

import "unsafe"

//go:noescape
func lines(start unsafe.Pointer, size uintptr)

//go:noescape
func linesForWriting(start unsafe.Pointer, size uintptr)

//go:noescape
func pair(a, b unsafe.Pointer)
