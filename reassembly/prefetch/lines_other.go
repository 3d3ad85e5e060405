//go:build !amd64

package prefetch

import "unsafe"

func lines(unsafe.Pointer, uintptr)           {}
func linesForWriting(unsafe.Pointer, uintptr) {}
func pair(_, _ unsafe.Pointer)                {}
