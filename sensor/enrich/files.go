package enrich

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"

	"weir/reassembly/oddity"
	"weir/reassembly/subject"
)

// What Suricata's events can lack.
const (
	FileNotStored  = "enrich.file_not_stored"
	FileNotHashed  = "enrich.file_not_hashed"
	FileUnreadable = "enrich.file_unreadable"
	LineUnreadable = "enrich.line_unreadable"
)

// maxBody is as much of a request's body as the sensor judges.
const maxBody = 8 << 20

func digest(text string, size int) []byte {
	if sum, err := hex.DecodeString(text); err == nil && len(sum) == size {
		return sum
	}
	return nil
}

// file returns a logged file, with its content if Suricata stored it and a detector wants it. Then
// it must be released. problem is empty, or says why not all of it can be judged.
func (r *Run) file(info *fileInfo) (file *subject.File, problem string) {
	file = &subject.File{Name: info.Name, Size: info.Size, MD5: digest(info.MD5, md5.Size), SHA1: digest(info.SHA1, sha1.Size)}
	sum := digest(info.SHA256, sha256.Size)
	if copy(file.SHA256[:], sum); info.State != "CLOSED" {
		file.Incomplete, problem = string(oddity.FileCutShort), string(oddity.FileCutShort)
	}
	switch {
	case sum == nil && file.MD5 == nil && file.SHA1 == nil:
		return file, FileNotHashed
	case sum == nil || !info.Stored:
		return file, FileNotStored
	}
	stored, err := r.readStored(sum, file)
	if err != nil {
		r.warnOnce("a stored file cannot be read, so only its hashes are judged: " + err.Error())
		return file, FileUnreadable
	}
	return stored, problem
}

func (r *Run) openStored(sum []byte) (*os.File, error) {
	name := hex.EncodeToString(sum)
	return os.Open(filepath.Join(r.FileStore, name[:2], name))
}

func (r *Run) readStored(sum []byte, logged *subject.File) (*subject.File, error) {
	content, err := r.openStored(sum)
	if err != nil {
		return nil, err
	}
	writer := r.carver.Open()
	_, readErr := io.Copy(writer, content)
	file, err := writer.Close(logged.Name, oddity.Name(logged.Incomplete))
	if err = errors.Join(readErr, err); err != nil || !file.WantedBy(r.wanted) {
		content.Close()
		return file, err
	}
	file.Spilled = content
	return file, nil
}

// storedBody returns the start of a stored file, or nil.
func (r *Run) storedBody(info *fileInfo) []byte {
	sum := digest(info.SHA256, sha256.Size)
	if sum == nil || !info.Stored {
		return nil
	}
	content, err := r.openStored(sum)
	if err != nil {
		return nil // the file itself is reported
	}
	defer content.Close()
	body, _ := io.ReadAll(io.LimitReader(content, maxBody))
	return body
}
