package git

// Credentials open a remote repository. Those in its URL take precedence.
type Credentials struct {
	// Username and Token are for HTTP.
	Username, Token string
	// Without an SSHKeyFile, the keys of ssh-agent are offered, then ~/.ssh/id_*.
	SSHKeyFile, SSHKeyPassphrase string
	// KnownHostsFile is a path, or a list of them like PATH. The default is OpenSSH's own files.
	KnownHostsFile string
	// CAFile holds certificates to trust besides the system's.
	CAFile string
}

// CredentialsFromEnv reads the worker's settings.
func CredentialsFromEnv(getenv func(string) string) Credentials {
	return Credentials{
		Username:         getenv("PINION_GIT_USERNAME"),
		Token:            getenv("PINION_GIT_TOKEN"),
		SSHKeyFile:       getenv("PINION_GIT_SSH_KEY"),
		SSHKeyPassphrase: getenv("PINION_GIT_SSH_PASSPHRASE"),
		KnownHostsFile:   getenv("SSH_KNOWN_HOSTS"),
		CAFile:           getenv("GIT_SSL_CAINFO"),
	}
}
