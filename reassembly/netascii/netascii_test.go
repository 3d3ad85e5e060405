package netascii

import (
	"slices"
	"strings"
	"testing"

	"weir/reassembly/app/apptest"
)

func FuzzUnixForm(f *testing.F) {
	f.Add("one\r\ntwo\r\x00three\r\r\n\n\r", uint8(0))
	f.Add("no carriage return\n", uint8(4))
	plain := strings.NewReplacer("\r\n", "\n", "\r\x00", "\r")
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		sink := apptest.NewSink(t)
		sent := sink.OpenFile(apptest.Server)
		unix := New(sink, sent)
		for piece := range slices.Chunk([]byte(text), 1+int(size)) {
			unix.Add(piece)
		}
		sink.CloseFile(apptest.Server, sent, "", "", nil)
		unix.Close(apptest.Server, "", true, nil)
		var want []apptest.File
		if form := plain.Replace(text); form != text {
			want = append(want, apptest.File{From: apptest.Server, Content: form})
		}
		if got := sink.Files[1:]; !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkAdd(b *testing.B) {
	sink, text := apptest.NewHasher(b), []byte(strings.Repeat("A line of some text, about as long as those of a script.\r\n", 25))
	sent := sink.OpenFile(apptest.Server)
	defer sink.CloseFile(apptest.Server, sent, "", "", nil)
	b.SetBytes(int64(100 * len(text)))
	for b.Loop() {
		unix := New(sink, sent)
		for range 100 {
			unix.Add(text)
		}
		unix.Close(apptest.Server, "", false, nil)
	}
}
