/** Transfers between a local folder and an SFTP server. */
class SftpRoutes {
    static String remote(Run run, String folder) {
        return "sftp://" + run.get("User") + "@" + run.get("Addr") + "/" + folder
            + "?privateKeyFile=" + run.get("KeyFile") + "&preferredAuthentications=publickey"
            + "&knownHostsFile=" + run.get("KnownHostsFile") + "&strictHostKeyChecking=yes&useUserKnownHostsFile=false"
            + "&binary=true&stepwise=false&fastExistsCheck=true&bulkRequests=64&ciphers=aes128-gcm@openssh.com";
    }

    static void fetch(Run run) throws Exception {
        fetch(run, "", run.count);
    }

    static void fetchLarge(Run run) throws Exception {
        fetch(run, "&localWorkDirectory=" + run.dir.resolve("work"), 1);
    }

    static void fetch(Run run, String options, int files) throws Exception {
        run.add(r -> r.from(remote(run, run.from) + "&readLock=none&initialDelay=0&move=.camel" + options).to("file:" + run.to + "?tempPrefix=."));
        run.consume(files);
    }

    static void upload(Run run) throws Exception {
        run.add(r -> r.from(run.inbox()).to(remote(run, run.to) + "&tempPrefix=."));
        run.consume(1);
    }
}
