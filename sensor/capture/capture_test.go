package capture_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"weir/reassembly/packet"
	"weir/sensor/capture"
)

var orders = []binary.ByteOrder{binary.LittleEndian, binary.BigEndian}

func pack(order binary.ByteOrder, values ...any) (out []byte) {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			value = uint32(v)
		case string:
			value = []byte(v)
		}
		out, _ = binary.Append(out, order, value)
	}
	return out
}

func pcap(order binary.ByteOrder, magic, second int, frames ...string) []byte {
	out := pack(order, magic, uint16(2), uint16(4), 0, 0, 4, 1)
	for _, frame := range frames {
		out = append(out, pack(order, second, 5, len(frame), len(frame), frame)...)
	}
	return out
}

func block(order binary.ByteOrder, kind int, values ...any) []byte {
	body := pack(order, values...)
	body = append(body, make([]byte, -len(body)&3)...)
	return pack(order, kind, len(body)+12, body, len(body)+12)
}

func section(order binary.ByteOrder) []byte {
	return slices.Concat(
		block(order, 0x0A0D0D0A, 0x1A2B3C4D, uint16(1), uint16(0), int64(-1)),
		block(order, 1, uint16(1), uint16(0), 3),
		block(order, 1, uint16(101), uint16(0), 0, uint16(9), uint16(1), "\x09\x00\x00\x00", uint16(14), uint16(8), int64(100)),
		block(order, 1, uint16(113), uint16(0), 0, uint16(9), uint16(1), "\x81\x00\x00\x00"),
		block(order, 0xBAD, "custom"),
		block(order, 6, 0, 0, 7, 3, 9, "one"),
		block(order, 10, 0x544C534B, 7, "key log"),
		block(order, 10, 0x57474B4C, 9, "WireGuard"),
		block(order, 3, 5, "two"),
		block(order, 6, 1, 0, 7, 5, 5, "three"),
		block(order, 2, uint16(2), uint16(0), 0, 7, 4, 4, "four"),
	)
}

var sectionFrames = []string{"1 7000 one/9", "key log", "1 7000 two/5", "101 100000000007 three/5", "113 3500000000 four/4"}

func save(t testing.TB, path string, content []byte) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(ctx context.Context, path string, blockSize int, visited func()) (frames []string, err error) {
	sources, _, err := capture.Find([]string{path})
	if err != nil {
		return nil, err
	}
	r, err := sources[0].Open(ctx, new(atomic.Int64))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	secrets := map[int][]string{}
	r.OnSecrets = func(text []byte, framesBefore int) {
		secrets[framesBefore] = append(secrets[framesBefore], string(text))
	}
	for block := make([]byte, blockSize); err == nil; {
		var read []packet.Frame
		read, err = r.ReadBlock(block)
		for i, f := range read {
			frames = append(append(frames, secrets[i]...), fmt.Sprintf("%d %d %s/%d", f.Link, f.Time, f.Data, f.Length))
			visited()
		}
		frames = append(frames, secrets[len(read)]...)
		clear(secrets)
	}
	return frames, err
}

func readBytes(t *testing.T, content []byte, blockSize int) ([]string, error) {
	return read(t.Context(), save(t, filepath.Join(t.TempDir(), "capture"), content), blockSize, func() {})
}

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(content)
	w.Close()
	return out.Bytes()
}

func TestFormats(t *testing.T) {
	encoder, _ := zstd.NewWriter(nil)
	for i, order := range orders {
		for name, c := range map[string]struct {
			content []byte
			want    []string
		}{
			"microseconds, past the snap length": {pcap(order, 0xA1B2C3D4, 1, "first", ""), []string{"1 1000005000 first/5", "1 1000005000 /0"}},
			"nanoseconds":                        {pcap(order, 0xA1B23C4D, 1, "first"), []string{"1 1000000005 first/5"}},
			"empty":                              {pcap(order, 0xA1B2C3D4, 1), nil},
			"two sections":                       {append(section(order), section(orders[1-i])...), slices.Repeat(sectionFrames, 2)},
			"gzip":                               {gzipped(section(order)), sectionFrames},
			"zstd":                               {encoder.EncodeAll(section(order), nil), sectionFrames},
		} {
			for _, blockSize := range []int{1, 50, 1 << 16} {
				if got, err := readBytes(t, c.content, blockSize); !errors.Is(err, io.EOF) || !slices.Equal(got, c.want) {
					t.Errorf("%s, %s, blocks of %d: %q, %v", name, order, blockSize, got, err)
				}
			}
		}
	}
}

func TestCutCaptureGivesAllBeforeTheCut(t *testing.T) {
	whole := pcap(orders[0], 0xA1B2C3D4, 1, "1234", "5678")
	for size := 4; size < len(whole); size++ {
		want := capture.ErrCutShort
		if size == 24 || size == 44 {
			want = io.EOF
		}
		if got, err := readBytes(t, whole[:size], 4096); !errors.Is(err, want) || len(got) != size/44 {
			t.Errorf("%d bytes: %q, %v", size, got, err)
		}
	}
	packed := gzipped(whole)
	if got, err := readBytes(t, packed[:len(packed)-3], 4096); !errors.Is(err, capture.ErrCutShort) || len(got) != 2 {
		t.Errorf("gzip: %q, %v", got, err)
	}
}

func TestDamageEndsACapture(t *testing.T) {
	order := orders[0]
	for name, content := range map[string][]byte{
		"huge record":       append(pcap(order, 0xA1B2C3D4, 1, "a", "b", "c", "d", "e"), pack(order, 1, 1, 1<<31, 1)...),
		"unknown interface": append(section(order), block(order, 6, 9, 0, 0, 0, 0)...),
		"lengths differ":    append(section(order), pack(order, 6, 12, 16)...),
	} {
		if got, err := readBytes(t, content, 4096); !errors.Is(err, capture.ErrDamaged) || len(got) != len(sectionFrames) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, content := range [][]byte{nil, []byte("ab"), []byte("some text"), gzipped([]byte("some text")), []byte("\x1f\x8b junk")} {
		if _, err := readBytes(t, content, 4096); !errors.Is(err, capture.ErrNotCapture) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestFolderIsReadInTimeOrder(t *testing.T) {
	folder := t.TempDir()
	later := save(t, filepath.Join(folder, "cap10"), pcap(orders[0], 0xA1B2C3D4, 10, "x"))
	earlier := save(t, filepath.Join(folder, "old", "cap2"), gzipped(pcap(orders[0], 0xA1B2C3D4, 2, "x")))
	note := save(t, filepath.Join(folder, "notes", "README"), []byte("about these"))
	sources, skipped, err := capture.Find([]string{folder})
	if err != nil || len(sources) != 2 || sources[0].Path != earlier || sources[1].Path != later || !slices.Equal(skipped, []string{note}) {
		t.Errorf("%v, %v, %v", sources, skipped, err)
	}
	if _, _, err := capture.Find([]string{filepath.Dir(note)}); err == nil || !strings.Contains(err.Error(), "no pcap") {
		t.Error(err)
	}
}

func TestQuietPipeGivesItsFramesAndCanBeLeft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	_, _ = pipe.Write(pcap(orders[0], 0xA1B2C3D4, 1, "only"))
	ctx, cancel := context.WithCancel(t.Context())
	if got, err := read(ctx, path, 4096, cancel); len(got) != 1 || !errors.Is(err, context.Canceled) {
		t.Errorf("%q, %v", got, err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(section(orders[0]))
	f.Add(pcap(orders[1], 0xA1B23C4D, 1, "one", "two"))
	f.Fuzz(func(t *testing.T, content []byte) {
		small, _ := readBytes(t, content, 16)
		if large, _ := readBytes(t, content, 4096); !slices.Equal(small, large) {
			t.Errorf("%q\n%q", small, large)
		}
	})
}
