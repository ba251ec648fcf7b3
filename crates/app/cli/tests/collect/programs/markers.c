/* Uses markers as the scenario named in argv[1] says. */
#define _GNU_SOURCE
#include <acl/acl_prof.h>
#include <assert.h>
#include <npuprof/mstx.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reporting.h"

static char **arguments;
static void *const STREAM = (void *)8;

static void in_threads(int count, void *(*work)(void *)) {
    pthread_t threads[count];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (long at = 0; at < count; at++) assert(pthread_create(&threads[at], &small, work, (void *)at) == 0);
    for (int at = 0; at < count; at++) pthread_join(threads[at], NULL);
}

static mstxRangeId handed_over;

static void *end_handed_over(void *unused) {
    mstxRangeEnd(handed_over);
    return unused;
}

static uint64_t tool_id(void) {
    uint64_t id;
    mstxGetToolId(&id);
    return id;
}

static void domains(void) {
    assert(tool_id() == 0x1000);
    mstxDomainHandle_t input = mstxDomainCreateA("input"), model = mstxDomainCreateA("模型");
    assert(input == mstxDomainCreateA("input"));
    mstxMarkA("=1+1", NULL);
    mstxDomainMarkA(input, "in input", NULL);
    mstxDomainRangeEnd(model, mstxDomainRangeStartA(model, "in model", NULL));
    handed_over = mstxRangeStartA("across threads", NULL);
    usleep(20000);
    in_threads(1, end_handed_over);
}

static void *stamp_of(const char *message) {
    void *stamp = aclprofCreateStamp();
    assert(aclprofSetStampTraceMessage(stamp, message, strlen(message)) == 0);
    return stamp;
}

static void stamps(void) {
    void *outer = stamp_of("outer"), *inner = stamp_of("inner"), *other = stamp_of("other");
    uint32_t id;
    assert(aclprofSetCategoryName(7, "io") == 0 && aclprofSetStampCategory(other, 7) == 0);
    assert(aclprofPush(outer) == 0 && aclprofRangeStart(other, &id) == 0 && aclprofPush(inner) == 0);
    aclprofDestroyStamp(outer);
    assert(aclprofPop() == 0 && aclprofPop() == 0 && aclprofRangeStop(id) == 0 && aclprofMark(other) == 0);
    assert(aclprofPop() == -1 && aclprofRangeStop(id) == -1 && aclprofMark(outer) == -1);
    assert(aclprofPush(NULL) == 100000 && aclprofRangeStart(other, NULL) == 100000);
}

static void unprofiled(void) {
    mstxRangeEnd(mstxDomainRangeStartA(mstxDomainCreateA("any"), "nothing", NULL));
    assert(aclprofCreateStamp() == NULL && aclprofPop() == -1);
}

static void misuse(void) {
    static char huge[90001];
    for (int at = 0; at < 90000; at += 3) memcpy(huge + at, "模", 3);
    mstxMarkA(huge, NULL);
    mstxMarkA("bad \xff byte", NULL);
    mstxMarkA("no runtime", STREAM);
    mstxMarkA(NULL, NULL);
    mstxMarkA("", NULL);
    mstxDomainMarkA(mstxDomainCreateA(NULL), "null domain", NULL);
    mstxDomainMarkA((mstxDomainHandle_t)16, "wild domain", NULL);
    mstxDomainHandle_t gone = mstxDomainCreateA("gone");
    mstxDomainDestroy(gone);
    mstxDomainMarkA(gone, "destroyed domain", NULL);
    mstxRangeStartA("never ended", NULL);
    mstxRangeId twice = mstxRangeStartA("ended twice", NULL);
    mstxRangeEnd(twice);
    mstxRangeEnd(twice);
    mstxRangeEnd(123456789);
}

static void *flood_one(void *unused) {
    for (long left = atol(arguments[3]); left > 0; left--) mstxMarkA("flood", NULL);
    return unused;
}

/* Arguments: threads, and marks for each. */
static void flood(void) { in_threads(atoi(arguments[2]), flood_one); }

static pthread_barrier_t together;

static void *crowd_one(void *unused) {
    mstxRangeId range = mstxRangeStartA("crowd", NULL);
    pthread_barrier_wait(&together);
    mstxRangeEnd(range);
    return unused;
}

/* More threads at once than there are rings. */
static void crowd(void) {
    pthread_barrier_init(&together, NULL, 1100);
    in_threads(1100, crowd_one);
}

static void family(void) {
    mstxRangeId whole = mstxRangeStartA("parent", NULL);
    if (fork() == 0) {
        mstxRangeEnd(whole);
        mstxMarkA("forked", NULL);
        execl(arguments[0], arguments[0], "abrupt", NULL);
    }
    wait(NULL);
    mstxMarkA("waited", NULL);
    mstxRangeEnd(whole);
}

static void abrupt(void) {
    mstxMarkA("executed", NULL);
    _exit(0);
}

static void killed(void) {
    mstxMarkA("last words", NULL);
    raise(SIGKILL);
}

/* Kills the launcher too, a second after a mark. */
static void all_killed(void) {
    mstxMarkA("a second old", NULL);
    sleep(1);
    kill(getppid(), SIGKILL);
    raise(SIGKILL);
}

/* A program on an NPU. The collector starts before its first marker, or with an argument after it. */
static void with_collector(void) {
    if (arguments[2]) mstxMarkA("before", NULL);
    assert(MsprofInit(INIT_NOTHING, NULL, 0) == 0 && MsprofNotifySetDevice(0, 0, true) == 0);
    ApiRecord call = {{RECORD_MAGIC, LEVEL_ACL, 1, 1, 0, MsprofSysCycleTime()}, 0, 0};
    mstxDomainHandle_t input = mstxDomainCreateA("input");
    mstxDomainRangeEnd(input, mstxDomainRangeStartA(input, "=on a stream", STREAM));
    mstxDomainMarkA(mstxDomainCreateA("noise"), "excluded", STREAM);
    for (int at = 0; at < 20000; at++) mstxMarkA("burst", NULL);
    assert(aclprofMarkEx("mark ex", 7, STREAM) == 0);
    call.end = MsprofSysCycleTime();
    MsprofReportApi(1, &call);
}

int main(int argc, char **argv) {
#define SCENARIO(name) {#name, name}
    const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {SCENARIO(domains), SCENARIO(stamps), SCENARIO(unprofiled), SCENARIO(misuse),
                     SCENARIO(flood),   SCENARIO(crowd),  SCENARIO(family),     SCENARIO(abrupt),
                     SCENARIO(killed),  SCENARIO(all_killed), SCENARIO(with_collector)};
    arguments = argv;
    for (size_t at = 0; argc > 1 && at < sizeof scenarios / sizeof *scenarios; at++) {
        if (strcmp(argv[1], scenarios[at].name) != 0) continue;
        scenarios[at].run();
        puts("finished");
        return 0;
    }
    return 2;
}
