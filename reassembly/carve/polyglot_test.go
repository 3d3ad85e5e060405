package carve_test

import (
	"slices"
	"testing"

	"weir/reassembly/carve"
)

func TestLateTypeDoesNotDependOnHowBytesArrive(t *testing.T) {
	carver := carve.New(carve.Options{})
	for _, size := range []int{1, 3, 21, 1460, 32770, 1 << 20} {
		for want, content := range map[string][]byte{
			"application/x-iso9660-image": slices.Concat(make([]byte, 32769), []byte("CD001"), make([]byte, 99)),
			"application/zip":             slices.Concat(make([]byte, 2000), []byte("PK\x05\x06"), make([]byte, 18)),
			"":                            make([]byte, 18),
		} {
			w := carver.Open()
			for piece := range slices.Chunk(content, size) {
				_, _ = w.Write(piece)
			}
			if file, _ := w.Fork().Close("", ""); file.LateType != want {
				t.Errorf("in pieces of %d: got %q, want %q", size, file.LateType, want)
			}
			w.Discard()
		}
	}
}
