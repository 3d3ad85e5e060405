package hashes_test

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"weir/rules/hashes"
)

func nth(n int) [sha256.Size]byte { return sha256.Sum256(binary.AppendUvarint(nil, uint64(n))) }

// BenchmarkTenMillion needs about 1.5 GB in the temporary folder.
func BenchmarkTenMillion(b *testing.B) {
	const count = 10_000_000
	listPath, db := filepath.Join(b.TempDir(), "list"), filepath.Join(b.TempDir(), "db")
	file := must(os.Create(listPath))
	text := bufio.NewWriter(file)
	for n := range count {
		fmt.Fprintf(text, "%x  Family.%d\n", nth(n), n%1000)
	}
	must(0, text.Flush())
	must(0, file.Close())
	load := func() { must(hashes.Database(db).Import(hashes.Import{Paths: []string{listPath}})) }

	b.Run("Import", func(b *testing.B) {
		for b.Loop() {
			must(0, os.RemoveAll(db))
			load()
		}
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		b.ReportMetric(float64(usage.Maxrss)*1024/1e6, "peak-MB")
		b.ReportMetric(float64(must(os.Stat(db)).Size())/1e6, "file-MB")
	})
	if _, err := os.Stat(db); err != nil { // Import was not selected
		load()
	}
	b.Run("Open", func(b *testing.B) {
		for b.Loop() {
			must(0, must(hashes.Open(hashes.Sources{Database: db})).Close())
		}
	})
	b.Run("Hit", func(b *testing.B) { benchmarkLookups(b, db, 0, true) })
	b.Run("Miss", func(b *testing.B) { benchmarkLookups(b, db, count, false) })
}

// benchmarkLookups asks for so many different hashes that the processor's caches do not hold them.
func benchmarkLookups(b *testing.B, db string, first int, want bool) {
	sums := make([][sha256.Size]byte, 1<<22)
	for i := range sums {
		sums[i] = nth(first + i)
	}
	set := must(hashes.Open(hashes.Sources{Database: db}))
	defer set.Close()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, listed := set.Lookup(sums[i%len(sums)][:], nil, nil, 1); listed != want {
			b.Fatalf("hash %d: listed is %v", first+i%len(sums), listed)
		}
	}
}
