package host_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"

	"weir/detectors/host"
	"weir/detectors/plugin"
)

// spool returns an unlinked, sparse file of the given size that ends in a mark.
func spool(t *testing.T, size int64) *os.File {
	t.Helper()
	file, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	if err := os.Remove(file.Name()); err != nil {
		t.Fatal(err)
	}
	if size > 0 {
		if _, err := file.WriteAt([]byte("#"), size-1); err != nil {
			t.Fatal(err)
		}
	}
	return file
}

func wantDigest(t *testing.T, index int, content io.Reader) string {
	t.Helper()
	sum, err := digest(content)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("FILE %d %s", index, sum)
}

func TestFilesOfAnySizeArriveWhole(t *testing.T) {
	t.Parallel()
	batch := new(plugin.Batch)
	var spooled []*os.File
	var want []string
	for _, size := range []int{0, 1, 9 << 20} {
		content := bytes.Repeat([]byte{7}, size)
		want = append(want, wantDigest(t, len(spooled), bytes.NewReader(content)))
		batch.Files, spooled = append(batch.Files, &plugin.File{Content: content}), append(spooled, nil)
	}
	shared := new(plugin.File)
	for _, size := range []int64{0, 1, 4096, 100 << 20} {
		file := spool(t, size)
		want = append(want, wantDigest(t, len(spooled), io.NewSectionReader(file, 0, size)))
		batch.Files, spooled = append(batch.Files, shared), append(spooled, file)
	}
	expect(t, start(t, fakeSpec()).Judge(t.Context(), batch, spooled), want...)
	if shared.Handle != 0 || batch.Files[3] != shared {
		t.Error("the caller's batch changed")
	}
}

func descriptors(t *testing.T, pid int) int {
	t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

// Not parallel, as it counts this process's descriptors.
func TestNoDescriptorLeaks(t *testing.T) {
	file := spool(t, 10)
	found := func(index int) string { return wantDigest(t, index, io.NewSectionReader(file, 0, 10)) }
	start(t, fakeSpec()).Close() // the runtime opens some for good on first use
	ours := descriptors(t, os.Getpid())

	detector := start(t, fakeSpec())
	theirs := descriptors(t, pid(detector))
	for order, reason := range map[string]string{"!error": host.Errored, "!class": host.BadFinding} {
		batch := values(order)
		batch.Files = []*plugin.File{{}, {}}
		expect(t, detector.Judge(t.Context(), batch, []*os.File{file, file}), "VALUE 0 "+reason, found(0), found(1))
	}
	eventually(t, "the detector has closed its files", func() bool { return descriptors(t, pid(detector)) <= theirs })

	batch := &plugin.Batch{Files: []*plugin.File{{}, {MediaType: "test/crash"}, {}}}
	expect(t, detector.Judge(t.Context(), batch, []*os.File{file, file, file}), found(0), "FILE 1 "+host.Crashed, found(2))
	for _, command := range []string{"/no/such/detector", "false"} {
		if _, err := host.Start(t.Context(), host.Spec{Command: []string{command}}); err == nil {
			t.Errorf("%s started", command)
		}
	}
	detector.Close()
	eventually(t, "the host has closed its files", func() bool { return descriptors(t, os.Getpid()) <= ours })
}

func TestHandleEndsWithItsCall(t *testing.T) {
	t.Parallel()
	detector := start(t, fakeSpec())
	file := spool(t, 10)
	expect(t, detector.Judge(t.Context(), &plugin.Batch{Files: []*plugin.File{{}}}, []*os.File{file}),
		wantDigest(t, 0, io.NewSectionReader(file, 0, 10)))
	expect(t, detector.Judge(t.Context(), &plugin.Batch{Files: []*plugin.File{{Handle: 1}}}, nil), "FILE 0 "+host.Errored)
}
