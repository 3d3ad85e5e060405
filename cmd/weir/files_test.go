package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"weir/detectors/header/headertest"
	"weir/detectors/pdf/pdftest"
	"weir/detectors/pe/petest"
	"weir/reassembly/synth"
	"weir/sensor/scan"
)

type packed struct {
	name    string
	content []byte
}

func zipped(members ...packed) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate}
		if strings.HasPrefix(m.name, "locked") {
			header.Flags |= 1
		}
		entry, _ := w.CreateHeader(header)
		_, _ = entry.Write(m.content)
	}
	w.Close()
	return out.Bytes()
}

func tarred(members ...packed) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, m := range members {
		_ = w.WriteHeader(&tar.Header{Name: m.name, Size: int64(len(m.content))})
		_, _ = w.Write(m.content)
	}
	w.Close()
	return out.Bytes()
}

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(content)
	w.Close()
	return out.Bytes()
}

// fileCase is a file and its verdict: each alert's SID and its first finding's member, then each problem.
type fileCase struct {
	content []byte
	want    string
}

func fileCases() (cases map[string]fileCase, block, allow string) {
	plain := pdftest.OnOpen(pdftest.ObfuscatedScript)
	escaped, hidden := plain, plain
	escaped.EscapeNames, hidden.ObjectStream = true, true
	script, program := packed{"a.pdf", plain.Build()}, headertest.Suspect(nil)
	trusted := packed{"trusted.exe", headertest.Suspect([]byte("trusted"))}
	byMD5, bySHA1 := packed{"md5.txt", []byte("listed by MD5")}, packed{"sha1.txt", []byte("listed by SHA-1")}
	deep := script.content
	for range 9 {
		deep = zipped(packed{"deeper", deep})
	}
	after := func(start string, content []byte) []byte { return append([]byte(start), content...) }
	library := func(overlay string) []byte {
		return petest.Image{DLL: true, Is64: true, Overlay: []byte(overlay)}.Build()
	}
	return map[string]fileCase{
		"script.pdf":     {after("#!/bin/sh\n", script.content), "1990101"},
		"large.rtf":      {append(after(`{\rtf1 `, script.content), bytes.Repeat([]byte(" "), 1<<20)...), "1990101"},
		"late.pdf":       {after(strings.Repeat("x", 1024), script.content), "1990101"},
		"dashless.pdf":   {bytes.Replace(script.content, []byte("%PDF-"), []byte("%PDF "), 1), "1990101"},
		"also.zip":       {append(zipped(packed{"a.txt", []byte("a")}), script.content...), "1990101"},
		"first.tar":      {tarred(script), "1990101 a.pdf"},
		"script.tar":     {tarred(packed{"#!", byMD5.content}), "1990900 #!"},
		"package.deb":    {fmt.Appendf(nil, "!<arch>\n%-48s%-10d`\n%s", "data/", len(byMD5.content), byMD5.content), "1990900 data"},
		"mention.txt":    {[]byte("It begins with %PDF-1.7."), ""},
		"picture.jpg":    {after("\xff\xd8\xff"+strings.Repeat("x", 2000), zipped(script)), "archive.unopened"},
		"image.iso":      {append(make([]byte, 32768), "\x01CD001\x01"...), "archive.unopened"},
		"setup.exe":      {library("\x00\x00\x00\x00\xef\xbe\xad\xdeNullsoftInst"), "archive.installer"},
		"plain.pdf":      {script.content, "1990101"},
		"escaped.pdf":    {escaped.Build(), "1990101"},
		"hidden.pdf":     {hidden.Build(), "1990101"},
		"zipped.zip":     {zipped(packed{"form.pdf", pdftest.Form().Build()}, script), "1990101 a.pdf"},
		"nested.tgz":     {gzipped(tarred(packed{"in/b.zip", zipped(script)})), "1990101 in/b.zip a.pdf"},
		"stump.exe":      {program[:0x1a0], "file.part_missing"},
		"form.pdf":       {pdftest.Form().Build(), ""},
		"suspect.exe":    {program, "1990100"},
		"large.exe":      {headertest.Suspect(make([]byte, 2<<20)), "1990100"},
		"both.zip":       {zipped(packed{"a.exe", program}, script), "1990100 a.exe 1990101 a.pdf"},
		"library.dll":    {petest.Image{DLL: true, Is64: true}.Build(), ""},
		"extractor.exe":  {append(petest.Image{DLL: true, Is64: true}.Build(), zipped(script)...), "1990101 a.pdf"},
		"trusted.zip":    {zipped(trusted), ""},
		"md5.zip":        {zipped(trusted, byMD5), "1990900 md5.txt"},
		"attachment.pdf": {pdftest.WithAttachment(bySHA1.name, bySHA1.content).Build(), "1990900 sha1.txt"},
		"eicar.zip":      {zipped(packed{"inner.zip", zipped(packed{"eicar.com", []byte(eicar)})}), "1990900 inner.zip eicar.com"},
		"locked.zip":     {zipped(packed{"locked.pdf", script.content}), "archive.encrypted"},
		"half.zip":       {zipped(packed{"locked.txt", []byte("x")}, script), "1990101 a.pdf archive.encrypted"},
		"deep.zip":       {deep, "archive.too_deep"},
		"bomb.zip":       {zipped(packed{"inner.zip", zipped(packed{"zeros", make([]byte, 17<<20)})}), "archive.too_large"},
		"seven.7z":       {[]byte("7z\xbc\xaf\x27\x1c and so on"), "archive.unopened"},
		"rar.zip":        {zipped(packed{"a.rar", []byte("Rar!\x1a\x07\x00 and so on")}), "archive.unopened"},
	}, fmt.Sprintf("%x\n%x\n", md5.Sum(byMD5.content), sha1.Sum(bySHA1.content)), fmt.Sprintf("%x\n", sha256.Sum256(trusted.content))
}

func scanned(t *testing.T, args ...string) (results []scan.Result) {
	t.Helper()
	outcome := runWeir(t, nil, append([]string{"scan", "--json"}, args...)...)
	for line := range strings.Lines(outcome.stdout) {
		var result scan.Result
		if err := json.Unmarshal([]byte(line), &result); err != nil {
			t.Fatal(err)
		}
		results = append(results, result)
	}
	if len(results) == 0 || strings.Contains(outcome.stderr, "sandboxed") {
		t.Fatalf("%+v", outcome)
	}
	return results
}

func TestFilesGetTheSameVerdictOnDiskAndOnTheWire(t *testing.T) {
	cases, block, allow := fileCases()
	summary := checkFileCases(t, cases, fmt.Sprintf("block: [%s], allow: [%s]", saveFile(t, "block", []byte(block)), saveFile(t, "allow", []byte(allow))))
	if _, blind, _ := strings.Cut(summary, "Not inspected:"); !strings.Contains(blind, "need a password") {
		t.Errorf("the summary hides what was not inspected:\n%s", summary)
	}
}

// checkFileCases scans the files and replays their downloads, with those settings of hashes. It returns the replay's summary.
func checkFileCases(t *testing.T, cases map[string]fileCase, hashes string) string {
	t.Helper()
	settings := saveFile(t, "weir.yaml", fmt.Appendf(nil, "detectors: {payload: {enabled: false}}\nhashes: {%s}", hashes))
	folder := t.TempDir()
	var frames [][]byte
	for i, name := range slices.Sorted(maps.Keys(cases)) {
		if err := os.WriteFile(filepath.Join(folder, name), cases[name].content, 0o600); err != nil {
			t.Fatal(err)
		}
		frames = append(frames, synth.NewConn(uint32(i+1)).Exchange("GET /"+name+" HTTP/1.1\r\n\r\n", served(string(cases[name].content)))...)
	}

	onDisk, onTheWire := map[string][]string{}, map[string][]string{}
	for _, result := range scanned(t, "-c", settings, folder) {
		name := filepath.Base(result.Path)
		for _, alert := range result.Alerts {
			onDisk[name] = append(append(onDisk[name], fmt.Sprint(alert.SID)), alert.Evidence[0].Member...)
		}
		if onDisk[name] = append(onDisk[name], result.Problems...); (result.Verdict == scan.Clean) != (cases[name].want == "") {
			t.Errorf("%s is %s", name, result.Verdict)
		}
	}
	logs, result := replayed(t, pcapOf(t, frames...), "-c", settings)
	for _, alert := range eventsIn(t, logs, "alert") {
		name := alert.at("http.url").(string)[1:]
		onTheWire[name] = append(onTheWire[name], fmt.Sprintf("%.0f", alert.at("alert.signature_id")))
		path, _ := alert.at("alert.context.findings.member").([]any)
		for _, step := range path {
			onTheWire[name] = append(onTheWire[name], step.(string))
		}
	}
	health, _ := os.ReadFile(filepath.Join(logs, "health.json"))
	for line := range bytes.Lines(health) {
		var problem struct{ Name, Filename string }
		if err := json.Unmarshal(line, &problem); err == nil && problem.Filename != "" {
			onTheWire[problem.Filename[1:]] = append(onTheWire[problem.Filename[1:]], problem.Name)
		}
	}
	for name, c := range cases {
		if disk, wire := strings.Join(onDisk[name], " "), strings.Join(onTheWire[name], " "); disk != c.want || wire != c.want {
			t.Errorf("%s: %q on disk and %q on the wire, want %q", name, disk, wire, c.want)
		}
	}
	return result.stdout
}

func TestScanSaysWhereAndWhy(t *testing.T) {
	archive := zipped(packed{"in\x1b/a.pdf", pdftest.OnOpen(pdftest.ObfuscatedScript).Build()}, packed{"a.exe", headertest.Suspect(nil)}, packed{"locked", []byte("x")})
	result := runWeir(t, bytes.NewReader(archive), "scan", "-")
	for _, shown := range []string{
		"WEIR Malicious PDF document FOUND\n  in in\\x1b/a.pdf:\n  pdf-structure scored 1.000", "    pdf_obfuscated_script: ",
		"resembles malware FOUND\n  in a.exe:\n  header scored ", "archive.encrypted ERROR",
	} {
		if result.status != 1 || !strings.Contains(result.stdout, shown) {
			t.Errorf("%q is missing: %+v", shown, result)
		}
	}
}

func TestTruncatedDownloadsAreJudgedByWhatCame(t *testing.T) {
	var frames [][]byte
	for i, content := range [][]byte{headertest.Suspect(nil), pdftest.OnOpen(pdftest.ObfuscatedScript).Build(), pdftest.Form().Build()} {
		response := served(string(content))
		frames = append(frames, synth.NewConn(uint32(i+1)).Exchange(fmt.Sprintf("GET /%d HTTP/1.1\r\n\r\n", i), response[:len(response)-len(content)/4])...)
	}
	logs, _ := replayed(t, pcapOf(t, frames...))
	var got []any
	for _, alert := range eventsIn(t, logs, "alert") {
		got = append(got, alert.at("http.url"), alert.at("files.state"))
	}
	if fmt.Sprint(got) != "[/0 TRUNCATED /1 TRUNCATED]" {
		t.Error(got)
	}
}

func TestMembersPastWhatIsHeldAtOnceAreJudged(t *testing.T) {
	var members []packed
	for i := range 20 {
		content := petest.Image{DLL: true, Is64: true, Overlay: make([]byte, 1<<20+i)}.Build()
		if i >= 18 {
			content = headertest.Suspect(make([]byte, (i-18)<<20))
		}
		members = append(members, packed{fmt.Sprint(i), content})
	}
	result := scanned(t, saveFile(t, "many.tar", tarred(members...)))[0]
	var flagged []string
	for _, alert := range result.Alerts {
		for _, e := range alert.Evidence {
			flagged = append(flagged, e.Member...)
		}
	}
	if !slices.Equal(slices.Compact(flagged), []string{"18", "19"}) || result.Error != "" {
		t.Errorf("%+v", result)
	}
}

func TestScanOpensBzip2UnlessFormatsAreChosen(t *testing.T) {
	const path = "../../detectors/archive/testdata/v7.tar.bz2"
	chosen := saveFile(t, "weir.yaml", []byte("detectors: {files: {open: [zip]}}"))
	if usual, narrow := scanned(t, path)[0], scanned(t, "-c", chosen, path)[0]; usual.Verdict != scan.Clean || narrow.Error != "not inspected: archive.unopened" {
		t.Errorf("%+v\n%+v", usual, narrow)
	}
}

func TestBadFileBundleIsRefusedAtStart(t *testing.T) {
	for _, model := range []string{"header", "opcode", "family", "pdf", "ember"} {
		settings := fmt.Appendf(nil, "detectors: {payload: {enabled: false}, files: {%s: {bundle: %s}}}", model, t.TempDir())
		result := runWeir(t, bytes.NewReader(pcapOf(t)), "replay", "-", "-l", t.TempDir(), "-c", saveFile(t, "weir.yaml", settings))
		if result.status != 2 || !strings.Contains(result.stderr, "did not start: "+model) {
			t.Errorf("%s: %+v", model, result)
		}
	}
}
