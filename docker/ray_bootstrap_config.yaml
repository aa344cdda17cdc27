# Without this file in its HOME, a Ray head asks the cloud metadata addresses which provider it runs on.
provider: {type: local}
