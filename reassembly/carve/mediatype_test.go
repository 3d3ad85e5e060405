package carve

import (
	"net/http"
	"strings"
	"testing"
)

func TestWhatIsOnlyTextIsTextToTheLibrary(t *testing.T) {
	starts := []string{
		"<html>", "<?xml", "%PDF-", "%!PS-Adobe-", "\xFE\xFFab", "\xEF\xBB\xBFa", "BM", "GIF89a", "RIFFabcdWAVE", "FORMabcdAIFF", "ID3", "OggS\x00", "MThd\x00",
		"abcdftypmp42", strings.Repeat("a", 34) + "LP", "OTTO", "ttcf", "wOFF", "wOF2", "PK\x03\x04", "Rar!\x1A\x07\x00", "plain words",
	}
	spared := 0
	for _, start := range starts {
		for c := range 256 {
			for _, text := range []string{start, string([]byte{byte(c)}) + start, string([]byte{byte(c)}) + start[1:], start + string([]byte{byte(c)})} {
				if !isOnlyText([]byte(text)) {
					continue
				}
				if spared++; !strings.HasPrefix(http.DetectContentType([]byte(text)), "text/plain") {
					t.Errorf("%q is %s", text, http.DetectContentType([]byte(text)))
				}
			}
		}
	}
	if spared == 0 || len(magics) > 64 {
		t.Errorf("%d texts were spared the library, and %d magics must fit a word", spared, len(magics))
	}
}
