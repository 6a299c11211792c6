//! How vendors word their errors. Codes are in lower case without punctuation, and phrases in lower case.

use bowline_core::ErrorKind;

/// Any one of these marks an error as of this kind.
pub(super) struct Sign {
    pub kind: ErrorKind,
    pub statuses: &'static [u16],
    pub codes: &'static [&'static str],
    pub phrases: &'static [&'static str],
}

/// The first row that matches decides. Spent credit often has the status of a rate limit, and a rate limit often has
/// the words of an overflow. With no match, a 4xx is an invalid request and anything else is the server's fault.
#[rustfmt::skip]
pub(super) const SIGNS: &[Sign] = &[
    Sign {
        kind: ErrorKind::Billing,
        statuses: &[402],
        codes: &[
            "billingerror", "enforcedspendlimitreached", "contractspendlimitreached", "insufficientquota",
            "creditbalanceexhausted", "billingnotactive", "billinghardlimitreached", "organizationusagelimitexceeded",
            "apikeyspendlimitexceeded", "projectspendlimitexceeded", "organizationspendlimitexceeded",
            "paymentrequired", "gousagelimiterror", "freeusagelimiterror", "billingdisabled", "arrearage",
            // Z.ai's empty balance and spent plan.
            "1113", "1308",
        ],
        phrases: &[
            "credit balance is too low", "insufficient balance", "reached your specified api usage limits",
            "enable billing", "requires billing", "used all available credits", "credits are depleted",
        ],
    },
    Sign {
        kind: ErrorKind::RateLimit,
        statuses: &[429],
        codes: &[
            "ratelimiterror", "ratelimitexceeded", "slowdown", "toomanyrequests", "resourceexhausted",
            "throttlingexception",
        ],
        phrases: &[],
    },
    Sign {
        kind: ErrorKind::Auth,
        statuses: &[401, 407],
        codes: &[
            "authenticationerror", "permissionerror", "invalidapikey", "apikeyinvalid", "unauthenticated",
            "permissiondenied", "accessdeniedexception",
        ],
        phrases: &["api key not valid", "incorrect api key"],
    },
    Sign {
        kind: ErrorKind::InvalidRequest,
        statuses: &[],
        codes: &["requesttoolarge", "misalignmentpolicyviolation", "cyberpolicy", "biopolicy", "contentfilter"],
        phrases: &[],
    },
    Sign {
        kind: ErrorKind::StaleReasoning,
        statuses: &[],
        codes: &["invalidencryptedcontent"],
        phrases: &[
            "invalid `signature`", "invalid signature in thinking", "invalid `data` in `redacted_thinking`",
            "invalid thought signature", "corrupted thought signature", "thought signature is not valid",
        ],
    },
    Sign {
        kind: ErrorKind::ImageRefused,
        statuses: &[],
        codes: &[
            "invalidimage", "invalidimageformat", "invalidbase64image", "invalidimagemode", "imagetoolarge",
            "imagetoosmall", "imageparseerror", "imagefiletoolarge", "unsupportedimagemediatype", "emptyimagefile",
        ],
        phrases: &[
            "image input is not supported", "image inputs are not supported", "not support image",
            "that support image input", "support the image content block", "image input modality is not enabled",
            "image_url is only supported", "unknown variant `image_url`", "not a multimodal model",
            "not support multimodal", "could not process image", "unable to process input image",
            "image exceeds", "image dimensions exceed", "image does not match the provided media type",
            "image input is not enabled", "required for image input", "].content must be a string",
            "messages.content.type",
        ],
    },
    Sign {
        kind: ErrorKind::ContextOverflow,
        statuses: &[],
        codes: &["contextlengthexceeded", "exceedcontextsizeerror", "modelcontextwindowexceeded", "1261"],
        phrases: &[
            "prompt is too long", "prompt too long", "input is too long", "exceed context limit",
            "maximum context length", "maximum prompt length", "exceeds the context window",
            "input tokens exceed the configured limit", "exceeds the maximum number of tokens allowed",
            "reduce the length of the messages", "context window exceeds limit", "prompt exceeds max length",
            "range of input length should be", "longer than the context length", "greater than the context length",
            "exceeds the available context size", "context size has been exceeded", "cannot truncate prompt with n_keep",
            "loaded with context length of only",
        ],
    },
    Sign { kind: ErrorKind::Auth, statuses: &[403], codes: &[], phrases: &[] },
    Sign {
        kind: ErrorKind::Overloaded,
        statuses: &[408, 409, 500, 502, 503, 504, 529],
        codes: &[
            "overloadederror", "serverisoverloaded", "nocapacity", "provideroverloaded", "providerunavailable",
            "modelstreamerrorexception", "modeltimeoutexception",
        ],
        phrases: &[],
    },
    Sign {
        kind: ErrorKind::InvalidRequest,
        statuses: &[],
        codes: &[
            "invalidrequesterror", "invalidrequest", "notfounderror", "invalidargument", "failedprecondition",
            "validationexception", "resourcenotfoundexception", "modelerrorexception", "invalidprompt",
            "dataresidencymismatch", "invalidimageurl", "imagecontentpolicyviolation", "failedtodownloadimage",
            "imagefilenotfound",
        ],
        phrases: &[],
    },
];

/// Rate limits that no backoff outlasts: a day's quota, or one request above the whole allowance.
pub(super) const LASTING_LIMITS: &[&str] = &["per day", "perday", "per-day", "per_day", "request too large for"];

/// In an overflow error, the window follows one of these.
pub(super) const WINDOW_AFTER: &[&str] = &[
    "maximum context length is",
    "maximum prompt length is",
    "configured limit of",
    "number of tokens allowed",
    "available context size",
    "too large for model with",
    "should be [1,",
    "n_ctx",
    "context length of only",
    "context length of",
    " > ",
];

/// And the size of the prompt follows one of these.
pub(super) const PROMPT_SIZE_AFTER: &[&str] = &[
    "prompt is too long",
    "exceed context limit",
    "resulted in",
    "input token count",
    "request contains",
    "prompt contains at least",
    "prompt contains",
    "request (",
    "n_keep",
];
