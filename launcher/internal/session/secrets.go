package session

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/state"
	"agentflow/internal/run"
)

// SetSecrets replaces Secrets, and makes the journal withhold them. Call it only while no command runs.
func (s *Session) SetSecrets(secrets redact.Filter) {
	s.Secrets = secrets
	if s.Journal != nil {
		s.Journal.Withhold(secrets.Known)
	}
}

// SaveFingerprints stores what recovery needs in order to recognise the run's secrets. The file is
// removed when the run is settled. Call it once the secrets are complete, and before the worker starts.
func (s *Session) SaveFingerprints() error {
	key, err := fingerprintKey(s.StateDir)
	if err == nil {
		s.fingerprints = append(s.fingerprints, s.Secrets.Known.Fingerprints(key))
		err = s.fingerprintsFile().Create(storedFingerprints{fingerprintsVersion, s.fingerprints})
	}
	if err != nil {
		return finding.Unwritable(finding.RecordFailed, "the fingerprints of the run's secrets could not be stored", s.StateDir, err)
	}
	return nil
}

// Fingerprints returns those that were saved or recalled.
func (s *Session) Fingerprints() []redact.Fingerprints { return s.fingerprints }

// Recall adds the secrets of other runs to Secrets.
func (s *Session) Recall(all []redact.Fingerprints) error {
	for _, f := range all {
		if slices.ContainsFunc(s.fingerprints, func(known redact.Fingerprints) bool { return bytes.Equal(known.Salt, f.Salt) }) {
			continue
		}
		key, err := fingerprintKey(s.StateDir)
		if err != nil {
			return err
		}
		secrets, err := s.Secrets.WithFingerprints(key, f)
		if err != nil {
			return err
		}
		s.SetSecrets(secrets)
		s.fingerprints = append(s.fingerprints, f)
	}
	return nil
}

// recallOwn recalls the secrets of the dead run that the session acts for.
func (s *Session) recallOwn() error {
	stored, err := s.fingerprintsFile().Load()
	if state.ProblemOf(err) == state.Absent {
		return nil
	} else if err == nil {
		err = s.Recall(stored.Sets)
	}
	if err != nil {
		return fmt.Errorf("the run's secrets can be recognised only by their format: %w", err)
	}
	return nil
}

const fingerprintsVersion = 1

type storedFingerprints struct {
	Version int                   `json:"version"`
	Sets    []redact.Fingerprints `json:"sets"`
}

func (s *Session) fingerprintsFile() state.File[storedFingerprints] {
	path := filepath.Join(s.Journal.Dir, run.FingerprintsName)
	return state.File[storedFingerprints]{Path: path, TempPath: path + ".new", Version: fingerprintsVersion}
}

type storedKey struct {
	Version int    `json:"version"`
	Key     []byte `json:"key"`
}

// fingerprintKey returns this machine's key, and makes it on first use. It is kept apart from the
// fingerprints, so that a copy of a run's folder does not let anyone test guesses.
func fingerprintKey(stateDir string) ([]byte, error) {
	file := state.File[storedKey]{
		Path: filepath.Join(stateDir, state.FingerprintKeyFile), Version: fingerprintsVersion,
		Validate: func(k storedKey) error {
			if len(k.Key) == 0 {
				return errors.New("it holds no key")
			}
			return nil
		},
	}
	stored, err := file.Load()
	if state.ProblemOf(err) == state.Absent {
		err = file.Update(func(k *storedKey) {
			if k.Key == nil {
				*k = storedKey{fingerprintsVersion, []byte(rand.Text())}
			}
			stored = *k
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; if it is damaged, remove it", file.Path, err)
	}
	return stored.Key, nil
}
