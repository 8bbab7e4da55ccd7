package summaries

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// A Key is the secret for the keyed hashes that are stored in place of paths. Without the key,
// nobody can even confirm a guess at a path.
type Key [32]byte

// loadKey reads the key, creating it if needed. The key's file is next to the history's folder, not
// inside it.
func loadKey(dir string) (Key, error) {
	name := dir + ".key"
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = createKey(name, filepath.Join(dir, summariesDir))
	}
	if err == nil && len(data) != len(Key{}) {
		err = errors.New("it is damaged")
	}
	if err != nil {
		return Key{}, finding.Finding{
			Code: finding.HistoryKeyUnusable, Problem: "the history's key cannot be used: " + err.Error(), Path: name,
			Next: "restore it from a backup; or delete it, refresh, and register your folders again",
		}
	}
	return Key(data), nil
}

func createKey(name, lockedDir string) ([]byte, error) {
	lock, err := fsutil.LockFolder(lockedDir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if data, err := os.ReadFile(name); !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	var key Key
	rand.Read(key[:])
	return key[:], renameio.WriteFile(name, key[:], 0o600)
}

func (k Key) sum(purpose, text string) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(purpose + "\x00" + text))
	return mac.Sum(nil)
}

// Hash returns 16 hexadecimal digits that stand for text.
func (k Key) Hash(text string) string { return hex.EncodeToString(k.sum("hash", text)[:8]) }

// Lineage returns the hash of a workspace, and then that of each folder above it.
func (k Key) Lineage(workspace string) (hashes []string) {
	for ; workspace != ""; workspace = filepath.Dir(workspace) {
		hashes = append(hashes, k.Hash(workspace))
		if !filepath.IsAbs(workspace) || workspace == "/" {
			break
		}
	}
	return hashes
}

func (k Key) sealer() cipher.AEAD {
	// Neither call fails for a key of this length.
	block, _ := aes.NewCipher(k.sum("seal", ""))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}
