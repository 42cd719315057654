/* libferry: send and receive through a Ferry node, from C99 or anything that can call it. The manual is
 * docs/tasks/applications.md. Later releases only add functions and constants: nothing here changes or goes.
 *
 * Results    A ferry_status is FERRY_OK or says what went wrong; ferry_last_error() then has a sentence.
 *            A call that fails sets its outputs to zero or NULL, except where it says otherwise.
 * Texts      UTF-8, ending in a zero byte. The library copies what it is given before the call returns.
 *            What it gives out stays its own; ferry_copy_text() puts that into a buffer of the caller's.
 * Handles    A handle is a number, not an address. One that is NULL, closed or of another kind gives
 *            FERRY_BAD_HANDLE, except that to free or close NULL does nothing and succeeds.
 * Times      In milliseconds. A timeout may be 0 or FERRY_FOREVER.
 * Threads    Any number of threads may share a connection. Any other handle is for one thread at a time; a
 *            second gets FERRY_BUSY. Any thread may call ferry_cancel() and the _close functions at any time.
 *            Callbacks run on the thread that made the call, inside it. They may use other handles.
 *            Each connection has a thread of its own, with all signals blocked, which keeps up heartbeats
 *            and reconnects. No call is safe in a signal handler, and handles do not pass through fork().
 * Sends      FERRY_OK: the node has stored the message, once. FERRY_OUTCOME_UNKNOWN: it may have. After
 *            FERRY_IN_TRANSIT and FERRY_NOT_ARRIVED it had. After any other result it has not, and will not.
 */
#ifndef FERRY_FERRY_H
#define FERRY_FERRY_H

/* NOLINTBEGIN(modernize-use-using,readability-identifier-naming): this is C */
#include <stdint.h>

#if defined(_WIN32)
#define FERRY_CALL __stdcall
#if defined(FERRY_STATIC)
#define FERRY_API
#elif defined(FERRY_BUILDING_LIBRARY)
#define FERRY_API __declspec(dllexport)
#else
#define FERRY_API __declspec(dllimport)
#endif
#elif defined(__GNUC__)
#define FERRY_CALL
#define FERRY_API __attribute__((visibility("default")))
#else
#define FERRY_CALL
#define FERRY_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ferry_options ferry_options;
typedef struct ferry_connection ferry_connection;
typedef struct ferry_sender ferry_sender;
typedef struct ferry_receiver ferry_receiver;
typedef struct ferry_message ferry_message;
typedef struct ferry_transaction ferry_transaction;

#define FERRY_FOREVER (-1)

/* ---- Results ---- */

typedef int32_t ferry_status;

#define FERRY_OK 0
#define FERRY_FAILED 1           /* for a reason that has no code of its own */
#define FERRY_INVALID 2          /* a wrong argument, address, selector or setting */
#define FERRY_BAD_HANDLE 3       /* NULL, closed, or of another kind */
#define FERRY_WRONG_STATE 4      /* calls in the wrong order, such as accepting a message twice */
#define FERRY_BUSY 5             /* another call is using the handle */
#define FERRY_NO_MEMORY 6        /* the process is out of memory */
#define FERRY_NOT_FOUND 7        /* no such queue, file or property */
#define FERRY_FORBIDDEN 8        /* a refused login, or a missing right */
#define FERRY_FULL 9             /* no room now */
#define FERRY_TOO_LARGE 10       /* it can never fit */
#define FERRY_UNAVAILABLE 11     /* the node cannot be reached */
#define FERRY_TIMED_OUT 12       /* the time ran out, and nothing has happened */
#define FERRY_CANCELLED 13       /* by ferry_cancel(), a close or a callback */
#define FERRY_OUTCOME_UNKNOWN 14 /* it may or may not have happened */
#define FERRY_ROLLED_BACK 15     /* the connection was lost, so nothing of the transaction has happened */
#define FERRY_STALE 16           /* the message's link was lost or closed; a queue delivers it again */
#define FERRY_RESTARTED 17       /* see ferry_receive() */
#define FERRY_IN_TRANSIT 18      /* stored, and not known to have arrived: see FERRY_OPTION_AWAIT_ARRIVAL */
#define FERRY_NOT_ARRIVED 19     /* stored, and now a dead letter: the same */
#define FERRY_SHORT_BUFFER 20    /* the text does not fit into the buffer */

/* The library's release, such as "0.1.0", and the same as major * 1000000 + minor * 1000 + patch. */
FERRY_API const char* FERRY_CALL ferry_version(void);
FERRY_API int32_t FERRY_CALL ferry_version_number(void);

/* What a code means in general. Never NULL, and valid for good. */
FERRY_API const char* FERRY_CALL ferry_status_text(ferry_status status);
/* Why this thread's latest failed call failed. Never NULL, and valid until its next one fails. */
FERRY_API const char* FERRY_CALL ferry_last_error(void);
/* Copies a text of the library's, with its final zero, for a language that cannot follow a pointer.
 * `length`, if not NULL, gets its bytes without the zero, also with FERRY_SHORT_BUFFER. It leaves
 * ferry_last_error() as it is. */
FERRY_API ferry_status FERRY_CALL ferry_copy_text(const char* text, char* buffer, int32_t capacity,
                                                  int32_t* length);

/* ---- Options ----
 * NULL stands for the defaults. Options may be freed, or used again, once the call that read them has
 * returned. An option that is meant for another call gives FERRY_INVALID. A flag is a number: 0 or 1. */

/* For ferry_connect(). */
#define FERRY_OPTION_USER 101             /* text */
#define FERRY_OPTION_PASSWORD 102         /* text */
#define FERRY_OPTION_CA_FILE 103          /* text: the node's CA, for amqps. Default: the system's */
#define FERRY_OPTION_APPLICATION 104      /* text: the name in `ferry client ls`. Default: the program's */
#define FERRY_OPTION_CONNECT_TIMEOUT 105  /* ms, to connect or to open a sender or receiver. Default 30000 */
#define FERRY_OPTION_WAIT_FOR_NODE 106    /* flag: within that time, try until the node is there */
#define FERRY_OPTION_RECONNECT_WITHIN 107 /* ms after a loss, then give up; 0: never try. Default forever */
#define FERRY_OPTION_SILENCE_TIMEOUT 108  /* ms without a heartbeat that count as a loss. Default 60000 */

/* For ferry_sender_open(). */
#define FERRY_OPTION_AWAIT_ARRIVAL 201 /* flag: a send succeeds only once it is in its destination queue */
#define FERRY_OPTION_WINDOW 202        /* number: unanswered messages at a time, 1 to 4096. Default 1024 */

/* For ferry_receiver_open(). */
#define FERRY_OPTION_SELECTOR 301     /* text: take only what matches, such as "ward = '3'" */
#define FERRY_OPTION_SUBSCRIPTION 302 /* text: the name of a durable subscription, made on first use */
#define FERRY_OPTION_BROWSE 303       /* flag: get copies, and leave the queue as it is */
#define FERRY_OPTION_TEMPORARY 304    /* flag: make a temporary queue; the address must be NULL */
/* By default a receiver fetches ahead as many messages as it takes in 20 ms: at least 32, at most 2048. */
#define FERRY_OPTION_PREFETCH 305     /* number: messages fetched ahead, 0 to 4096 */
#define FERRY_OPTION_MEMORY_LIMIT 306 /* number: a body of more bytes is streamed. Default 16 MiB */

FERRY_API ferry_status FERRY_CALL ferry_options_new(ferry_options** options);
FERRY_API ferry_status FERRY_CALL ferry_options_free(ferry_options* options);
FERRY_API ferry_status FERRY_CALL ferry_options_set_text(ferry_options* options, int32_t option,
                                                         const char* text);
FERRY_API ferry_status FERRY_CALL ferry_options_set_number(ferry_options* options, int32_t option,
                                                           int64_t number);

/* ---- Messages ----
 * A message belongs to the caller, who frees it. Sending does not use it up. The texts and the body that
 * are read from it are valid until it is changed, sent or freed. A received message may be changed and
 * sent on. A text that is not set reads as "". */

#define FERRY_FIELD_ID 1             /* text. Default: a new one for each send */
#define FERRY_FIELD_CORRELATION_ID 2 /* text */
#define FERRY_FIELD_REPLY_TO 3       /* text: an address */
#define FERRY_FIELD_SUBJECT 4        /* text */
#define FERRY_FIELD_CONTENT_TYPE 5   /* text */
#define FERRY_FIELD_GROUP 6          /* text: a group's messages go to one receiver */
#define FERRY_FIELD_KEY 7            /* text: an idempotency key, for repeats by the application itself */
#define FERRY_FIELD_FILE_NAME 8      /* text. As received it is one name, which leads out of no folder */
#define FERRY_FIELD_PRIORITY 21      /* number: 0 to 9. Default 4 */
#define FERRY_FIELD_PERSISTENT 22    /* flag. Default 1 */
#define FERRY_FIELD_TIME_TO_LIVE 23  /* ms. Default 0: no limit */
#define FERRY_FIELD_DELAY 24         /* ms until it can be received */
/* These can only be read. */
#define FERRY_FIELD_SENT_ID 41           /* text: the id under which it was last sent, for `ferry trace` */
#define FERRY_FIELD_ORIGIN 42            /* text: the node that accepted it */
#define FERRY_FIELD_TOPIC 43             /* text: the topic to which it was published */
#define FERRY_FIELD_DEAD_REASON 44       /* text: why it is a dead letter */
#define FERRY_FIELD_DEAD_ADDRESS 45      /* text: where that was going */
#define FERRY_FIELD_FAILED_DELIVERIES 61 /* number: above 0, it may have been handled before */
#define FERRY_FIELD_BODY_KIND 62         /* number: a FERRY_BODY_ constant */
#define FERRY_FIELD_STREAMED 63          /* flag: the body is not in memory; see ferry_receive() */
#define FERRY_FIELD_REPEATED 64          /* flag: its last ferry_send() found its FERRY_FIELD_KEY used */

#define FERRY_BODY_NONE 0
#define FERRY_BODY_TEXT 1
#define FERRY_BODY_BYTES 2
#define FERRY_BODY_AMQP 3 /* another client's map or list: the body is its encoded AMQP sections */

FERRY_API ferry_status FERRY_CALL ferry_message_new(ferry_message** message);
/* A received message that was not settled goes back, as with ferry_retry(). */
FERRY_API ferry_status FERRY_CALL ferry_message_free(ferry_message* message);

FERRY_API ferry_status FERRY_CALL ferry_message_set_text(ferry_message* message, int32_t field,
                                                         const char* text);
FERRY_API ferry_status FERRY_CALL ferry_message_set_number(ferry_message* message, int32_t field,
                                                           int64_t number);
FERRY_API ferry_status FERRY_CALL ferry_message_get_text(ferry_message* message, int32_t field,
                                                         const char** text);
FERRY_API ferry_status FERRY_CALL ferry_message_get_number(ferry_message* message, int32_t field,
                                                           int64_t* number);

FERRY_API ferry_status FERRY_CALL ferry_message_set_body_text(ferry_message* message, const char* text);
FERRY_API ferry_status FERRY_CALL ferry_message_set_body(ferry_message* message, const void* bytes,
                                                         int32_t size);
/* A zero byte follows the body, so a text can be used as it is. `size` may be NULL. FERRY_TOO_LARGE if
 * the body is streamed. */
FERRY_API ferry_status FERRY_CALL ferry_message_get_body(ferry_message* message, const void** bytes,
                                                         int32_t* size);
/* Copies the next bytes of any body into the buffer, and fills it unless the body ends. `size` is 0 after
 * the end. The timeout is the longest wait for more of a streamed body. */
FERRY_API ferry_status FERRY_CALL ferry_message_read_body(ferry_message* message, void* buffer,
                                                          int32_t capacity, int32_t timeout_ms,
                                                          int32_t* size);

/* Properties, which selectors can test. To set one replaces any of that name. */
#define FERRY_PROPERTY_TEXT 1
#define FERRY_PROPERTY_NUMBER 2
#define FERRY_PROPERTY_REAL 3
#define FERRY_PROPERTY_FLAG 4
#define FERRY_PROPERTY_OTHER 5 /* another client's, such as a UUID; it can be read as text */

FERRY_API ferry_status FERRY_CALL ferry_property_set_text(ferry_message* message, const char* name,
                                                          const char* text);
FERRY_API ferry_status FERRY_CALL ferry_property_set_number(ferry_message* message, const char* name,
                                                            int64_t number);
FERRY_API ferry_status FERRY_CALL ferry_property_set_real(ferry_message* message, const char* name,
                                                          double real);
FERRY_API ferry_status FERRY_CALL ferry_property_set_flag(ferry_message* message, const char* name,
                                                          int32_t flag);
FERRY_API ferry_status FERRY_CALL ferry_property_remove(ferry_message* message, const char* name);
/* FERRY_NOT_FOUND without such a property. Any can be read as text, a flag also as a number (0 or 1),
 * and a number also as a real; otherwise the wrong type is FERRY_INVALID. */
FERRY_API ferry_status FERRY_CALL ferry_property_get_text(ferry_message* message, const char* name,
                                                          const char** text);
FERRY_API ferry_status FERRY_CALL ferry_property_get_number(ferry_message* message, const char* name,
                                                            int64_t* number);
FERRY_API ferry_status FERRY_CALL ferry_property_get_real(ferry_message* message, const char* name,
                                                          double* real);
FERRY_API ferry_status FERRY_CALL ferry_property_count(ferry_message* message, int32_t* count);
/* The name and the FERRY_PROPERTY_ type of each, from index 0. */
FERRY_API ferry_status FERRY_CALL ferry_property_at(ferry_message* message, int32_t index, const char** name,
                                                    int32_t* type);

/* ---- Connections ---- */

#define FERRY_INFO_NODE 1        /* text: the node's name */
#define FERRY_INFO_CONNECTED 21  /* flag: 0 while it reconnects, and once it has given up */
#define FERRY_INFO_RECONNECTS 22 /* number: how often it has connected again */

/* `url` is "unix:PATH" for the ferry.sock in a node's data folder, "amqp://HOST[:PORT]" or
 * "amqps://HOST[:PORT]". A connection that is lost later comes back by itself, and calls wait for that. */
FERRY_API ferry_status FERRY_CALL ferry_connect(const char* url, ferry_options* options,
                                                ferry_connection** connection);
/* Waits for the answers to pipelined sends, and until acknowledgements are on the node's disk. Whatever
 * the result, the handle is gone, as are those of its senders, receivers and transactions. */
FERRY_API ferry_status FERRY_CALL ferry_connection_close(ferry_connection* connection, int32_t timeout_ms);
/* The text is valid until the connection is closed. */
FERRY_API ferry_status FERRY_CALL ferry_connection_get_text(ferry_connection* connection, int32_t info,
                                                            const char** text);
FERRY_API ferry_status FERRY_CALL ferry_connection_get_number(ferry_connection* connection, int32_t info,
                                                              int64_t* number);

/* `handle` is a connection, a sender or a receiver. Until ferry_resume(), its calls that wait end at once,
 * whether they have begun or are yet to come; a connection's include those of its senders, receivers and
 * transactions. They give FERRY_CANCELLED, or what a timeout would if something has already left.
 * Settling and closing still work. */
FERRY_API ferry_status FERRY_CALL ferry_cancel(void* handle);
FERRY_API ferry_status FERRY_CALL ferry_resume(void* handle);

/* ---- Sending ---- */

/* Told how far a file has got. It starts from 0 again if the connection was lost. Return 0 to go on. */
typedef int32_t(FERRY_CALL* ferry_progress)(void* context, int64_t done_bytes, int64_t total_bytes);

/* `address` is "QUEUE", "QUEUE@NODE" or "topic:NAME". */
FERRY_API ferry_status FERRY_CALL ferry_sender_open(ferry_connection* connection, const char* address,
                                                    ferry_options* options, ferry_sender** sender);
/* Flushes first, and gives the first failure that ferry_flush() has not. The handle is always gone. */
FERRY_API ferry_status FERRY_CALL ferry_sender_close(ferry_sender* sender, int32_t timeout_ms);

/* Return once the node has answered, through any number of reconnections. */
FERRY_API ferry_status FERRY_CALL ferry_send(ferry_sender* sender, ferry_message* message,
                                             int32_t timeout_ms);
FERRY_API ferry_status FERRY_CALL ferry_send_text(ferry_sender* sender, const char* text, int32_t timeout_ms);
/* The file is the body, and is never whole in memory. `message` gives the other fields; it and `progress`
 * may be NULL. The timeout is the longest time without progress. */
FERRY_API ferry_status FERRY_CALL ferry_send_file(ferry_sender* sender, ferry_message* message,
                                                  const char* path, int32_t timeout_ms,
                                                  ferry_progress progress, void* context);

/* Pipelined: it waits only for room in the window, and the message is NOT safe until ferry_flush() says so.
 * It keeps its order only among this sender's messages.
 * `ticket`, if not NULL, gets a number for this send, which rises with each. */
FERRY_API ferry_status FERRY_CALL ferry_send_async(ferry_sender* sender, ferry_message* message,
                                                   int32_t timeout_ms, int64_t* ticket);
/* FERRY_OK: every pipelined message is stored, but for those whose failure it has given before. Otherwise
 * it gives the oldest failure and, in `ticket` (which may be NULL), whose that is: call it again for the
 * next. With ticket 0 it only stopped waiting, and the messages are still being sent. */
FERRY_API ferry_status FERRY_CALL ferry_flush(ferry_sender* sender, int32_t timeout_ms, int64_t* ticket);

/* ---- Receiving ---- */

/* `address` is "QUEUE" or "topic:PATTERN". */
FERRY_API ferry_status FERRY_CALL ferry_receiver_open(ferry_connection* connection, const char* address,
                                                      ferry_options* options, ferry_receiver** receiver);
/* FERRY_OK: its acknowledgements since the last reconnection are on the node's disk. What was not settled
 * goes back to the queue, marked if ferry_receive() had given it. The handle is always gone. */
FERRY_API ferry_status FERRY_CALL ferry_receiver_close(ferry_receiver* receiver, int32_t timeout_ms);
/* For a temporary queue: where others can send to it. Valid until the receiver's next call. */
FERRY_API ferry_status FERRY_CALL ferry_receiver_address(ferry_receiver* receiver, const char** address);

/* FERRY_TIMED_OUT if there is none; even a timeout of 0 gets what is in the queue.
 * A body above FERRY_OPTION_MEMORY_LIMIT is streamed: take it with ferry_message_save() or
 * ferry_message_read_body() before the next ferry_receive(), which passes over the rest.
 * FERRY_RESTARTED comes once after a reconnection that a receiver cannot hide, and it then goes on: a
 * browser starts again, a subscription without a name has missed messages, and a temporary queue is a
 * new one with a new address. */
FERRY_API ferry_status FERRY_CALL ferry_receive(ferry_receiver* receiver, int32_t timeout_ms,
                                                ferry_message** message);
/* Writes the body to a file, which appears or is replaced only when whole and synced. `progress` may be
 * NULL. The timeout is the longest time without progress. The message is still to be accepted. */
FERRY_API ferry_status FERRY_CALL ferry_message_save(ferry_message* message, const char* path,
                                                     int32_t timeout_ms, ferry_progress progress,
                                                     void* context);

/* A message stays the node's until one of these settles it. They do not wait: if the connection is lost
 * before the node has stored the outcome, the message comes again. Any thread may settle. */
FERRY_API ferry_status FERRY_CALL ferry_accept(ferry_message* message);
/* Back to its queue, counted as a failed delivery. */
FERRY_API ferry_status FERRY_CALL ferry_retry(ferry_message* message);
/* "Later": back to its queue, where it waits a while. No failure is counted, so use it when the trouble is
 * not the message's, as when a database is down. */
FERRY_API ferry_status FERRY_CALL ferry_postpone(ferry_message* message);
/* To the dead letters. `reason` may be NULL. */
FERRY_API ferry_status FERRY_CALL ferry_reject(ferry_message* message, const char* reason);

/* A handler returns one of the first four, which settles the message unless it has done that itself, plus
 * FERRY_HANDLER_STOP if it wants no more. The library frees the message. */
#define FERRY_HANDLER_RETRY 0
#define FERRY_HANDLER_ACCEPT 1
#define FERRY_HANDLER_REJECT 2
#define FERRY_HANDLER_POSTPONE 3
#define FERRY_HANDLER_STOP 256
typedef int32_t(FERRY_CALL* ferry_handler)(void* context, ferry_message* message);

/* Calls the handler with each message, on this thread. It ends with FERRY_OK when the handler stops it,
 * or else as ferry_receive() does: FERRY_TIMED_OUT once none has come for `timeout_ms`. */
FERRY_API ferry_status FERRY_CALL ferry_listen(ferry_receiver* receiver, ferry_handler handler, void* context,
                                               int32_t timeout_ms);

/* ---- Request and reply ---- */

/* Sends the request and gives the first reply, already accepted, for the caller to free. Unless the request
 * has a time to live, it expires with the timeout. Replies come to a temporary queue, which a lost
 * connection takes with it; set FERRY_FIELD_REPLY_TO to a lasting queue of this node to outlive that.
 * FERRY_OUTCOME_UNKNOWN: the request has left, and no reply came in time or can come any more. */
FERRY_API ferry_status FERRY_CALL ferry_request(ferry_sender* sender, ferry_message* request,
                                                int32_t timeout_ms, ferry_message** reply);
/* Sends `reply` to where `request` asks, with the right correlation id. The request is still to be settled.
 */
FERRY_API ferry_status FERRY_CALL ferry_reply(ferry_connection* connection, ferry_message* request,
                                              ferry_message* reply, int32_t timeout_ms);

/* ---- Transactions ----
 * Sends and acknowledgements on one connection that happen together or not at all. If one of them fails,
 * or the connection is lost, the commit fails. */

FERRY_API ferry_status FERRY_CALL ferry_transaction_begin(ferry_connection* connection, int32_t timeout_ms,
                                                          ferry_transaction** transaction);
FERRY_API ferry_status FERRY_CALL ferry_transaction_send(ferry_transaction* transaction, ferry_sender* sender,
                                                         ferry_message* message, int32_t timeout_ms);
FERRY_API ferry_status FERRY_CALL ferry_transaction_send_file(ferry_transaction* transaction,
                                                              ferry_sender* sender, ferry_message* message,
                                                              const char* path, int32_t timeout_ms,
                                                              ferry_progress progress, void* context);
FERRY_API ferry_status FERRY_CALL ferry_transaction_accept(ferry_transaction* transaction,
                                                           ferry_message* message);
/* After either the handle is gone. A commit gives FERRY_OK: all has happened; FERRY_OUTCOME_UNKNOWN: all
 * or nothing has; anything else: nothing has. */
FERRY_API ferry_status FERRY_CALL ferry_transaction_commit(ferry_transaction* transaction,
                                                           int32_t timeout_ms);
FERRY_API ferry_status FERRY_CALL ferry_transaction_rollback(ferry_transaction* transaction,
                                                             int32_t timeout_ms);

/* ---- Queues and management ----
 * These are not repeated: FERRY_OUTCOME_UNKNOWN if the request has left and no answer came. */

/* `settings` is NULL, or what a node file has under a queue's name: "{max_bytes: 1GiB}". */
FERRY_API ferry_status FERRY_CALL ferry_queue_create(ferry_connection* connection, const char* name,
                                                     const char* settings, int32_t timeout_ms);
/* Unless `force` is 1, one that has messages or receivers is refused. */
FERRY_API ferry_status FERRY_CALL ferry_queue_delete(ferry_connection* connection, const char* name,
                                                     int32_t force, int32_t timeout_ms);
FERRY_API ferry_status FERRY_CALL ferry_subscription_delete(ferry_connection* connection, const char* name,
                                                            int32_t force, int32_t timeout_ms);
/* Any management request, such as {"command": "status"}. The reply's body is JSON; the caller frees it. */
FERRY_API ferry_status FERRY_CALL ferry_manage(ferry_connection* connection, const char* request_json,
                                               int32_t timeout_ms, ferry_message** reply);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-use-using,readability-identifier-naming) */
#endif
