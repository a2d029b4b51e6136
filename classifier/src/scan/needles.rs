//! What a line must hold to be read at all.

/// All of them.
pub const NEEDLES: &[&str] = &{
    let mut all = [""; WORDS.len() + SIGNAL_NAMES.len()];
    let (words, names) = all.split_at_mut(WORDS.len());
    words.copy_from_slice(WORDS);
    names.copy_from_slice(SIGNAL_NAMES);
    all
};

/// Every code and phrase holds one of these, in any case; a test sees to that. Each starts with
/// five bytes that are rare in healthy logs, since those decide the speed. One of only three bytes
/// must be followed by a letter or a space.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    // Failures.
    "erro", "err ", "err:", "err=", "err_", "err(", "errn",  "fail", "fatal", "xception", "refus", "denied", "reject", "abort", "kill", "crash",
    "corrupt", "cannot", "nable to", "unable", "n't ", "\u{2019}t ", "not ", "not_", "imed out", "meout",
    "xceed", "broken",  "unexp", "bad ", "bad_", "badpar", "too ", "wrong", " fault", "_fault", "gfault", "violation",
    "sigsegv", "sigabrt", "sigbus", "sigill", "sigfpe", "dumped", "hat()", "t trap", "gnal ", "overflow", "smash", "uble free",
    "panic", "ceback", "rminate", "uncaught", "unhandled", "ssert", "exit", "died",
    "watchdog", "unsucc", "giving up", "fehl", "erreur", "threw", "able to ", "sanitizer", "w lwp",
    "forcibly", "encountered", "empty reply",
    // Our tokens, and codes.
    "ool_e", "ool_p", "ool_s", "tus_", "tus: -", "ret =", "ret=", "rc=-", ": -1", ": -2", ": -3", ": -4", ": -5", ": -6", ": -9", "cl_", "enomem", "enxio", "enodev",
    "einval", "enosys", "notsup", "notimpl", "e_pointer", "nointerface", "0x80", "0xc0", "887a",
    "8007", "-2005", "-2147", "-1073", "32212", "returned", "returns", "result", "gave", "yielded", "no_slot",
    // Causes.
    "out of", "out-of", "out_of", "outof", " oom", "oom ", "oom-", "oom_", "oomk", "lyoom", "(oom", "enough", "insuff", "xhaust", "no ", "more ",
    "larger than", "longer than", "greater than", "less than", "smaller than", "lost", "hung",
    " hang", "_hang", "remov", "eset", "suspended", "lockup", "wedged", "illegal", "misalign", "uncorrectable",
    "destroyed", "xid ", "fallen", "cancelled", "responding", "unavail", "invalid", "unsupp", "unimpl",
    "unknown", "unrecog", "mismatch", "incompat", "incorrect", "inconsist", "missing",
    "lacks", "only ", "gligible", "must ", "should ", "but got", "but expected", "but found", "but received", "expected all",
    "undefined", "without", "stub lib", "grid lic", "dy in use", "is false", "quires", "quire ", "quired ",
    "nt capability", "misconfig", "ptx ", "dia driver", "xt length is", "noadapter", "nosuitable",
    "notcompiled", "was attempted", "xturing", "toolarge", "toosmall", "tenabled", "low on", "ime out", "ive drivers", "pu arch", "un-supp", "un supp", "un impl", "bigger than", "500 ", " 502 ", " 503 ", " 504 ",
    "need", "uested", "deplet", "ran out", "is full", "was full", "short of", "lack of", "shortage", "low memory",
    "stuck", "unrespons", "disappear", "tdr ", "unrecov", "medout",
    "unsatisf", "was compiled", "und 0", "nyi", "broadcast", "errc", "watermark", "toobig",
    "none is", "notfound", "was not", "coredump", "guilty", "innocent", "ce loss", "u recov",
    "its depend", "gpudev", "victed", "jetsam", "ispatched", "ng kernel", "ed working", "sus arr", "oom:", "1.1 50", "1.1\" 50", "unresolv",
    // Calls whose result may be a bare number.
    "vkal", "vkqueue", "vkwait", "vkcreate", "vkmap", "vkenum", "clenq", "clcreate", "clfinish", "clbuild",
    "clget", "damalloc", "cumem", "pmalloc", "chronize", "cuinit", "a_decode", "h_compute", "tus -", "tus 5",
    "-1000",
    // A frame of a Python traceback, which may be followed by source code.
    "\", line ", "”, line ",
];

/// The C library's names for SIGSEGV, SIGABRT, SIGKILL, SIGILL and SIGBUS. Shells print them in the user's
/// language.
#[rustfmt::skip]
pub const SIGNAL_NAMES: &[&str] = &[
    "Speicherzugriffsfehler", "Abgebrochen", "Getötet", "Ungültiger Maschinenbefehl", "Bus-Zugriffsfehler",
    "Erreur de segmentation", "Abandon", "Instruction non permise", "Erreur du bus",
    "Violación de segmento", "Abortado", "Instrucción ilegal",
    "Errore di segmentazione", "Annullato", "Ucciso", "Istruzione non consentita",
    "Falha de segmentação", "Falta de segmentação", "Morto", "Instrução ilegal", "Erro no barramento",
    "Segmentatiefout", "Afgebroken", "Geëlimineerd", "Ongeldige instructie", "Busfout",
    "Naruszenie ochrony pamięci", "Przerwane", "Unicestwiony", "Błędna instrukcja", "Błąd szyny",
    "Segmenteringsfel", "Dödad", "Otillåten instruktion", "Segmentfejl", "Dræbt", "Minnesegmentsfeil", "Drept",
    "Muistialueen ylitys", "Keskeytetty", "Tapettu", "Szegmentálási hiba", "Félbeszakítva", "Kilőve",
    "Parçalama arızası", "İptal edildi", "Süreç durduruldu", "Lỗi phân đoạn", "Bị buộc kết thúc",
    "Ошибка сегментирования", "Аварийный останов", "Убито", "Недопустимая инструкция", "Ошибка шины",
    "Помилка адресування", "Перервано", "Вбито",
    "段错误", "已放弃", "已中止", "已杀死", "非法指令", "总线错误", "程式記憶體區段錯誤", "強制結束", "無效指令",
    "セグメンテーション違反", "セグメンテーションフォルト", "中止", "強制終了", "バスエラー",
    "세그멘테이션 오류", "중지됨", "죽었음", "명령어가 잘못됨", "버스 오류",
    // Bash's notes of a core dump, which follow any signal's name.
    "Speicherabzug geschrieben", "Speicherauszug erstellt", "`core' generado", "núcleo despejado",
    "образ памяти сброшен на диск", "стек памяти сброшен на диск", "核心已转储", "核心已傾印", "コアダンプ",
];
