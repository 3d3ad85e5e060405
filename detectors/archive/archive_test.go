package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// zipOf takes names and contents in turn. Its sizes follow the data, as a streaming writer's do.
func zipOf(method uint16, files ...string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for file := range slices.Chunk(files, 2) {
		must(io.WriteString(must(w.CreateHeader(&zip.FileHeader{Name: file[0], Method: method})), file[1]))
	}
	w.Close()
	return out.Bytes()
}

func tarOf(files ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for file := range slices.Chunk(files, 2) {
		must(0, w.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))}))
		must(io.WriteString(w, file[1]))
	}
	w.Close()
	return out.Bytes()
}

func gzipOf(name string, content []byte) []byte {
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	w.Name = name
	must(w.Write(content))
	w.Close()
	return out.Bytes()
}

// list describes the members and then the skips, and so on for the members that are archives.
func list(name string, data []byte, limits Limits) string {
	var lines []string
	b := NewBudget(limits, int64(len(data)))
	var visit Visitor
	visit = func(m *Member) {
		var out bytes.Buffer
		_, _ = m.WriteTo(&out)
		switch content := out.Bytes(); {
		case Is(content):
			Walk(m.Name, content, b, visit)
		case len(content) > 20:
			lines = append(lines, fmt.Sprintf("%s=%d:%.4x", m.Name, len(content), sha256.Sum256(content)))
		default:
			lines = append(lines, fmt.Sprintf("%s=%s", m.Name, content))
		}
	}
	Walk(name, data, b, visit)
	for _, skip := range b.Skips() {
		lines = append(lines, string(skip.Reason))
	}
	return strings.Join(lines, " ")
}

// patch overwrites bytes at an offset from the first occurrence of a magic number.
func patch(data []byte, magic string, offset int, with ...byte) []byte {
	data = slices.Clone(data)
	copy(data[bytes.Index(data, []byte(magic))+offset:], with)
	return data
}

func TestWhatUnpackersAccept(t *testing.T) {
	two, stored := zipOf(zip.Deflate, "a", "one", "dir/", "", "b", "two"), zipOf(zip.Store, "a", "one", "b", "two")
	noDirectory := func(data []byte) []byte { return bytes.Split(data, []byte(centralMagic))[0] }
	tarball, one := tarOf("a", "one", "b", "two"), gzipOf("", []byte("one"))
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"zip":                   {two, "a=one b=two"},
		"stored":                {stored, "a=one b=two"},
		"no directory":          {noDirectory(two), "a=one b=two archive_damaged"},
		"stored, no directory":  {noDirectory(stored), "a=one b=two archive_damaged"},
		"data before":           {slices.Concat([]byte("MZ stub "+localMagic), make([]byte, 99), two), "a=one b=two"},
		"data after":            {slices.Concat([]byte("x"), two, []byte(endMagic), make([]byte, 999)), "a=one b=two"},
		"two zips joined":       {slices.Concat(stored, zipOf(zip.Deflate, "c", "three")), "a=one b=two c=three"},
		"bad CRC":               {patch(two, centralMagic, 16, 1, 2, 3, 4), "a=one b=two"},
		"lying sizes":           {patch(two, centralMagic, 20, 1, 0, 0, 0, 1, 0, 0, 0), "a=one b=two"},
		"lying method":          {patch(two, centralMagic, 10, 77), "a=one b=two archive_unsupported"},
		"two entries, one data": {patch(stored, centralMagic, centralSize+1+42, 0), "a=one b=two"},
		"lost member":           {patch(stored, localMagic, 0, 'x'), "b=two archive_damaged"},
		"stored zip in a zip":   {zipOf(zip.Store, "in.zip", string(two)), "a=one b=two"},
		"zip last in a tar":     {tarOf("in.zip", string(two)), "a=one b=two"},
		"tar":                   {tarball, "a=one b=two"},
		"two tars joined":       {slices.Concat(tarball, tarOf("c", "three")), "a=one b=two c=three"},
		"bad tar header":        {patch(tarOf("a", "one", "bad", "two", "c", "three"), "bad", 0, 'x'), "a=one c=three archive_damaged"},
		"cut tar":               {tarball[:3*tarBlock+2], "a=one b=tw archive_damaged"},
		"tar.gz in two members": {slices.Concat(gzipOf("", tarball[:700]), gzipOf("", tarball[700:])), "a=one b=two"},
		"gzip members and junk": {slices.Concat(one, gzipOf("", nil), one, []byte("junk")), "file=oneone"},
		"gzip, bad CRC":         {slices.Concat(one[:len(one)-8], []byte("12345678"), one), "file=oneone"},
		"gzip and zip at once":  {slices.Concat(one, two), "file=one a=one b=two"},
		"gzip, long name":       {gzipOf(strings.Repeat("n", 5000), []byte("one")), "file=one"},
		"gzip, header only":     {one[:10], "archive_damaged"},
		"7z":                    {zipOf(zip.Deflate, "a.7z", "7z\xbc\xaf\x27\x1c.."), "archive_unsupported"},
		"no archive":            {[]byte("text with " + endMagic + strings.Repeat(" ", 600)), ""},
	} {
		if got := list("dir/file.gz", c.data, DefaultLimits()); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if Is(c.data) != (c.want != "") {
			t.Errorf("%s: Is says %v", name, Is(c.data))
		}
	}
}

// The files in testdata hold one text, as 7-Zip, Info-ZIP, GNU tar, xz and zstd pack it. Its end repeats
// its start from more than 32 KiB away.
func TestRealPackers(t *testing.T) {
	const text = "text.txt=51200:6a72a150"
	for name, want := range map[string]string{
		"deflate64.zip": text, "bzip2.zip": text, "xz.zip": text, "zip64.zip": text,
		"text.txt.xz": text, "text.txt.zst": text, "v7.tar.bz2": text,
		"lzma.zip": "archive_unsupported", "encrypted.zip": "archive_encrypted",
	} {
		if got := list(name, must(os.ReadFile("testdata/"+name)), DefaultLimits()); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

// GNU ar and libgsf wrote these files.
func TestPackagesAndCompoundFiles(t *testing.T) {
	library, compound := must(os.ReadFile("testdata/gnu.a")), must(os.ReadFile("testdata/package.ole"))
	const streams = "odd=odd large=4500:2376c009 a.txt=dragged in"
	looped := slices.Clone(compound)
	directory, links := le.Uint32(compound[48:]), le.Uint32(compound[76:])
	le.PutUint32(looped[512*(links+1)+4*directory:], directory)
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"ar":          {library, "odd=odd a-name-of-more-than-16=51200:6a72a150"},
		"BSD's names": {fmt.Appendf(nil, "%s%-48s%-10d`\nname\x00one", arMagic, "#1/5", 8), "name=one"},
		"cut ar":      {library[:20], "archive_damaged"},
		"OLE":         {compound, streams},
		"looped OLE":  {looped, streams + " archive_damaged"},
		"cut OLE":     {compound[:2000], "archive_damaged"},
	} {
		if got := list("", c.data, DefaultLimits()); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestLimits(t *testing.T) {
	large := strings.Repeat("x", 5000)
	for name, c := range map[string]struct {
		data    []byte
		members int
		size    int64
		want    string
	}{
		"at both limits":     {zipOf(zip.Store, "a", "one", "b", "two"), 2, 6, "a=one b=two"},
		"too many":           {zipOf(zip.Store, "a", "one", "b", "two"), 1, 6, "a=one archive_member_limit"},
		"too many in a tar":  {tarOf("a", "one", "b", "two"), 1, 6, "a=one archive_member_limit"},
		"too large":          {zipOf(zip.Deflate, "a", large, "b", "two"), 9, codesCost + 2, "a=515:00f9b4a2 archive_size_limit"},
		"too large in a tar": {gzipOf("", tarOf("a", "one", "b", large)), 9, 1200, "a=one archive_size_limit"},
	} {
		if got := list("", c.data, Limits{Members: c.members, TotalSize: c.size, Ratio: 1}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestBombStopsAtTheRatio(t *testing.T) {
	bomb := bytes.Repeat(gzipOf("", make([]byte, 1<<20)), 100)
	b, written := NewBudget(DefaultLimits(), int64(len(bomb))), int64(0)
	Walk("", bomb, b, func(m *Member) { written, _ = m.WriteTo(io.Discard) })
	if written > RatioFloor+1 || written < RatioFloor*99/100 || !slices.Equal(b.Skips(), []Skip{{TooDense, 1}}) {
		t.Errorf("wrote %d bytes, skipped %v", written, b.Skips())
	}
}

// prose compresses about as well as source code does.
func prose(random *rand.Rand, size int) string {
	var text strings.Builder
	for text.Len() < size {
		fmt.Fprintf(&text, "word%x ", random.IntN(1+random.IntN(4000)))
	}
	return text.String()[:size]
}

func TestContentIsWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, bufferSize - 1, bufferSize, bufferSize + 1, 100_000} {
		want := prose(random, size)
		for _, data := range [][]byte{zipOf(zip.Deflate, "a", want), gzipOf("", []byte(want))} {
			var got strings.Builder
			b := NewBudget(DefaultLimits(), 0)
			Walk("", data, b, func(m *Member) { must(m.WriteTo(&got)) })
			if got.String() != want || len(b.Skips()) > 0 {
				t.Errorf("size %d: got %d bytes, skipped %v", size, got.Len(), b.Skips())
			}
		}
	}
}

func FuzzWalk(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*.*")) {
		f.Add(must(os.ReadFile(path)))
	}
	f.Add(zipOf(zip.Store, "a", string(gzipOf("n", tarOf("b", "two")))))
	f.Fuzz(func(t *testing.T, data []byte) {
		before := slices.Clone(data)
		list("", data, Limits{Members: 20, TotalSize: 1 << 18, Ratio: 10})
		if !bytes.Equal(data, before) {
			t.Error("the input was changed")
		}
	})
}

// BenchmarkWalk counts unpacked bytes.
func BenchmarkWalk(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	var files []string
	for i := range 200 {
		files = append(files, fmt.Sprint(i), prose(random, 40<<10))
	}
	for name, data := range map[string][]byte{"zip": zipOf(zip.Deflate, files...), "tar.gz": gzipOf("", tarOf(files...))} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(200 * 40 << 10)
			b.ReportAllocs()
			for b.Loop() {
				Walk("", data, NewBudget(DefaultLimits(), int64(len(data))), func(m *Member) { must(m.WriteTo(io.Discard)) })
			}
		})
	}
}
