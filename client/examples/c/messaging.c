/* Sends, receives, sends a file, asks and answers. It logs in as $FERRY_USER with $FERRY_PASSWORD.
 *
 *     cc messaging.c $(pkg-config --cflags --libs ferry) -o messaging
 */
#include <ferry/ferry.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int32_t patience_ms = 60000;

static void check(ferry_status status) {
    if (status != FERRY_OK) {
        fprintf(stderr, "%s\n", ferry_last_error());
        exit(1);
    }
}

static ferry_message* text_message(const char* text) {
    ferry_message* message = NULL;
    check(ferry_message_new(&message));
    check(ferry_message_set_body_text(message, text));
    return message;
}

static const char* text_of(ferry_message* message) {
    const void* body = NULL;
    check(ferry_message_get_body(message, &body, NULL));
    return body;
}

/* Senders and receivers end with their connection. */
static ferry_sender* sender_to(ferry_connection* connection, const char* address) {
    ferry_sender* sender = NULL;
    check(ferry_sender_open(connection, address, NULL, &sender));
    return sender;
}

static ferry_message* next_of(ferry_connection* connection, const char* queue) {
    ferry_receiver* receiver = NULL;
    ferry_message* message = NULL;
    check(ferry_receiver_open(connection, queue, NULL, &receiver));
    check(ferry_receive(receiver, patience_ms, &message));
    return message;
}

/* Returns once the node has the message on its disk. */
static void send_text(ferry_connection* connection, const char* address, const char* text) {
    ferry_message* message = text_message(text);
    check(ferry_property_set_number(message, "ward", 3));
    check(ferry_send(sender_to(connection, address), message, patience_ms));
    ferry_message_free(message);
}

/* Accepts last, so that a crash before then brings the message again. */
static void receive(ferry_connection* connection, const char* queue) {
    ferry_message* message = next_of(connection, queue);
    puts(text_of(message));
    check(fflush(stdout) == 0 ? ferry_accept(message) : ferry_retry(message));
    ferry_message_free(message);
}

static int32_t FERRY_CALL show_progress(void* stream, int64_t done_bytes, int64_t total_bytes) {
    fprintf(stream, "%" PRId64 " of %" PRId64 " bytes\n", done_bytes, total_bytes);
    return 0;
}

static void send_file(ferry_connection* connection, const char* address, const char* path) {
    check(ferry_send_file(sender_to(connection, address), NULL, path, patience_ms, show_progress, stderr));
}

static void request(ferry_connection* connection, const char* address, const char* text) {
    ferry_message* asked = text_message(text);
    ferry_message* answer = NULL;
    check(ferry_request(sender_to(connection, address), asked, patience_ms, &answer));
    puts(text_of(answer));
    ferry_message_free(answer);
    ferry_message_free(asked);
}

static void reply(ferry_connection* connection, const char* queue) {
    ferry_message* asked = next_of(connection, queue);
    char text[256];
    snprintf(text, sizeof text, "seen: %s", text_of(asked));
    ferry_message* answer = text_message(text);
    check(ferry_reply(connection, asked, answer, patience_ms));
    check(ferry_accept(asked));
    ferry_message_free(answer);
    ferry_message_free(asked);
}

static ferry_connection* connect_to(const char* url) {
    ferry_options* login = NULL;
    ferry_connection* connection = NULL;
    check(ferry_options_new(&login));
    if (getenv("FERRY_USER") != NULL) {
        check(ferry_options_set_text(login, FERRY_OPTION_USER, getenv("FERRY_USER")));
        check(ferry_options_set_text(login, FERRY_OPTION_PASSWORD, getenv("FERRY_PASSWORD")));
    }
    check(ferry_connect(url, login, &connection));
    ferry_options_free(login);
    return connection;
}

static int usage(void) {
    fputs(
        "usage: messaging URL send ADDRESS TEXT | receive QUEUE | send-file ADDRESS PATH"
        " | request ADDRESS TEXT | reply QUEUE\n",
        stderr);
    return 2;
}

int main(int count, char** words) {
    if (count < 4) {
        return usage();
    }
    ferry_connection* connection = connect_to(words[1]);
    if (count == 5 && strcmp(words[2], "send") == 0) {
        send_text(connection, words[3], words[4]);
    } else if (count == 4 && strcmp(words[2], "receive") == 0) {
        receive(connection, words[3]);
    } else if (count == 5 && strcmp(words[2], "send-file") == 0) {
        send_file(connection, words[3], words[4]);
    } else if (count == 5 && strcmp(words[2], "request") == 0) {
        request(connection, words[3], words[4]);
    } else if (count == 4 && strcmp(words[2], "reply") == 0) {
        reply(connection, words[3]);
    } else {
        return usage();
    }
    /* Returns once the acknowledgements are on the node's disk too. */
    check(ferry_connection_close(connection, patience_ms));
    return 0;
}
