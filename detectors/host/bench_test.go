package host_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"weir/detectors/plugin"
)

// cpuTime returns the processor time that a process has used, from its POSIX CPU clock.
func cpuTime(b *testing.B, pid int) time.Duration {
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &used); err != nil {
		b.Fatal(err)
	}
	return time.Duration(used.Nano())
}

// BenchmarkRoundTrip sends values of 5 to 200 bytes to a detector that does next to nothing.
func BenchmarkRoundTrip(b *testing.B) {
	for _, count := range []int{1, 500, 5000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			texts, size := make([]string, count), 0
			for i := range texts {
				texts[i] = strings.Repeat("x", 5+random.IntN(196))
				size += len(texts[i])
			}
			texts[0] = "!find " + texts[0]
			benchmarkBatch(b, values(texts...), size)
		})
	}
}

func benchmarkBatch(b *testing.B, batch *plugin.Batch, size int) {
	detector := start(b, fakeSpec())
	b.SetBytes(int64(size))
	b.ReportAllocs()
	ours, theirs := cpuTime(b, os.Getpid()), cpuTime(b, pid(detector))
	for b.Loop() {
		if result := detector.Judge(b.Context(), batch, nil); len(result.Findings) != 1 {
			b.Fatal(result)
		}
	}
	b.ReportMetric(float64((cpuTime(b, os.Getpid())-ours).Microseconds())/float64(b.N), "sensor-cpu-µs/op")
	b.ReportMetric(float64((cpuTime(b, pid(detector))-theirs).Microseconds())/float64(b.N), "detector-cpu-µs/op")
	var peak float64
	if _, err := fmt.Sscan(processStatus(pid(detector), "VmHWM"), &peak); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(peak/1024, "detector-MiB")
}

func BenchmarkStartAndClose(b *testing.B) {
	for b.Loop() {
		start(b, fakeSpec()).Close()
	}
}
