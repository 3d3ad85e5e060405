package usage

import (
	"errors"
	"os"

	"weir/sensor/output"
)

// maxLogSize bounds the usage log, and the one before it.
const maxLogSize = 64 << 20

// AppendLog adds whole lines to the usage log. One that is full is first renamed, by adding ".1".
func AppendLog(path string, lines []byte) error {
	if info, err := os.Stat(path); err == nil && info.Size()+int64(len(lines)) > maxLogSize {
		if err := os.Rename(path, path+".1"); err != nil {
			return err
		}
	}
	file, err := output.File(path)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}
