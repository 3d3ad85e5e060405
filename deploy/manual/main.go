// Command manual writes a manual page for each of weir's commands, from what its --help prints.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: manual WEIR FOLDER")
	}
	if err := writePages(os.Args[1], os.Args[2], command{path: []string{"weir"}, summary: "network intrusion sensor"}); err != nil {
		log.Fatal(err)
	}
}

func writePages(weir, folder string, c command) error {
	help, err := exec.Command(weir, append(c.path[1:len(c.path):len(c.path)], "--help")...).Output()
	if err != nil {
		return fmt.Errorf("%s --help: %w", strings.Join(c.path, " "), err)
	}
	page, children := render(c, string(help))
	for _, child := range children {
		if err := writePages(weir, folder, child); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(folder, c.name()+".1"), []byte(page), 0o644)
}
