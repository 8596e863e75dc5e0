-- How a title is read when it is classified. Counting never guesses: it uses tokens() as they are.
--
-- A title's cues are its tokens, `^` before its first stem, `!` after the last stem of its head,
-- and `stem=spelling` for each word that is not its own stem. sample.py makes them likewise.

-- The title up to its first aside. That part mostly ends in the name of the thing itself.
CREATE OR REPLACE FUNCTION streamer_data.head(title text)
RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN left(title, coalesce(nullif(regexp_instr(
    title COLLATE "C", ' [-–—|] |, |[(]| (?:with|for|in) ', 1, 1, 0, 'i'
), 0) - 1, length(title)));

-- Titles that differ only in spaces or ASCII case have the same.
CREATE OR REPLACE FUNCTION streamer_data.title_hash(title text)
RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtext(replace(lower(title COLLATE "C"), ' ', '')) & 2147483647;

CREATE OR REPLACE FUNCTION streamer_data.is_known(token text)
RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM streamer_data.words WHERE word = token COLLATE "C");
END $$;

-- The commonest spelling that is one typo away. A letter left out or two swapped are likelier than
-- any one wrong letter, and are all that is tried for three letters.
CREATE OR REPLACE FUNCTION streamer_data.nearest_spelling(typed text)
RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    size integer := length(typed);
    -- One typo leaves one of these whole.
    first text COLLATE "C" := left(typed, (size - 1) / 2);
    last text COLLATE "C" := reverse(right(typed, size / 2));
    likely text[] := ARRAY[typed || '_'];
    unlikely text[] := '{}';
BEGIN
    FOR i IN 0 .. size - 1 LOOP
        likely := likely || (left(typed, i) || '_' || substr(typed, i + 1))
            || overlay(typed PLACING reverse(substr(typed, i + 1, 2)) FROM i + 1);
        CONTINUE WHEN size = 3;
        unlikely := unlikely || overlay(typed PLACING '_' FROM i + 1)
            || overlay(typed PLACING '' FROM i + 1 FOR 1);
    END LOOP;
    RETURN (
        SELECT spelling FROM unnest(ARRAY[size - 1, size, size + 1]) letters, LATERAL ((
            SELECT spelling, products FROM streamer_data.spellings
            WHERE chr(length(spelling)) || spelling
                BETWEEN chr(letters) || first AND chr(letters) || first || E'\U0010ffff'
            LIMIT 1000
        ) UNION ALL (
            SELECT spelling, products FROM streamer_data.spellings
            WHERE chr(length(spelling)) || reverse(spelling)
                BETWEEN chr(letters) || last AND chr(letters) || last || E'\U0010ffff'
            LIMIT 1000
        )) s
        WHERE spelling LIKE ANY (likely) OR spelling LIKE ANY (unlikely)
        ORDER BY products * CASE WHEN spelling LIKE ANY (likely) THEN 20 ELSE 1 END DESC, spelling
        LIMIT 1
    );
END $$;

-- The known words that may stand for an unknown one, or NULL. In order: two parts that products
-- hold side by side, the nearest spelling, any two known parts, one long part, and a longer word
-- that ends in it.
CREATE OR REPLACE FUNCTION streamer_data.stand_ins(typed text, dictionary regdictionary)
RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    size integer := length(typed);
    parts text[];
    known text[] COLLATE "C";
    stems text[] := '{}';
    ending text COLLATE "C" := reverse(typed);
    longest text;
BEGIN
    IF typed COLLATE "C" < 'a' THEN
        parts := string_to_array(regexp_replace(typed, '(?<=.)(?=(?:...)+$)', ' ', 'g'), ' ');
        RETURN CASE WHEN streamer_data.is_known(parts[1] || ' ' || parts[2]) THEN parts END;
    END IF;
    -- For each cut: the stem before it, the stem after it, and their pair.
    FOR cut IN 1 .. size - 1 LOOP
        parts := ARRAY[
            streamer_data.stem(left(typed, cut), dictionary),
            streamer_data.stem(substr(typed, cut + 1), dictionary)
        ];
        stems := stems || parts || (parts[1] || ' ' || parts[2]);
    END LOOP;
    known := ARRAY(SELECT word FROM streamer_data.words WHERE word = ANY (stems COLLATE "C"));
    parts := NULL;
    FOR cut IN 1 .. size - 1 LOOP
        IF stems[3 * cut] = ANY (known) THEN
            RETURN ARRAY[left(typed, cut), substr(typed, cut + 1)];
        ELSIF parts IS NULL AND least(cut, size - cut) >= 3
            AND stems[3 * cut - 2:3 * cut - 1] <@ known
        THEN
            parts := ARRAY[left(typed, cut), substr(typed, cut + 1)];
        ELSIF size - cut >= 5 AND stems[3 * cut - 1] = ANY (known) THEN
            longest := coalesce(longest, substr(typed, cut + 1));
        END IF;
    END LOOP;
    parts := coalesce(nullif(ARRAY[streamer_data.nearest_spelling(typed)], '{NULL}'), parts);
    IF parts IS NOT NULL OR size < 5 THEN
        RETURN parts;
    END IF;
    FOR cut IN REVERSE size - 1 .. 5 LOOP
        EXIT WHEN longest IS NOT NULL;
        longest := CASE WHEN stems[3 * cut - 2] = ANY (known) THEN left(typed, cut) END;
    END LOOP;
    RETURN nullif(ARRAY[coalesce(longest, (
        SELECT spelling FROM generate_series(size + 3, size + 12) letters, LATERAL (
            SELECT spelling, products FROM streamer_data.spellings
            WHERE chr(length(spelling)) || reverse(spelling)
                BETWEEN chr(letters) || ending AND chr(letters) || ending || E'\U0010ffff'
            LIMIT 20
        ) s
        ORDER BY products DESC, spelling LIMIT 1
    ))], '{NULL}');
END $$;

-- The cues, repeats included, and how many words were guessed. If `guessing`, two neighbours that
-- products only hold as one word are joined, and the first few unknown words give way to stand-ins.
CREATE OR REPLACE FUNCTION streamer_data.read_title(
    title text, language text, guessing boolean, OUT cues text[], OUT guessed integer
) LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    dictionary regdictionary := streamer_data.dictionary(language);
    typed text[] COLLATE "C"
        := array_remove(string_to_array(streamer_data.spaced_words(title), ' '), '');
    head text := streamer_data.head(title);
    head_size integer := cardinality(typed);
    stems text[] COLLATE "C" := '{}';
    joined text[] COLLATE "C" := '{}';
    known text[] COLLATE "C" := '{}';
    meant text[];
    tries integer := 0;
    skip integer := 0;
    spelling text;
    word text;
    previous text;
    head_word text;
BEGIN
    cues := '{}';
    guessed := 0;
    IF length(head) < length(title) THEN
        head_size := cardinality(
            array_remove(string_to_array(streamer_data.spaced_words(head), ' '), '')
        );
    END IF;
    FOR i IN 1 .. cardinality(typed) LOOP
        stems[i] := streamer_data.stem(typed[i], dictionary);
        -- Four letters or more, or digits with a group of thousands.
        IF guessing AND (CASE
            WHEN typed[i] < 'a' THEN typed[i + 1] LIKE '___' AND typed[i + 1] < 'a'
            ELSE typed[i + 1] >= 'a' AND length(typed[i] || typed[i + 1]) > 3
        END) THEN
            joined[i] := streamer_data.stem(typed[i] || typed[i + 1], dictionary);
        END IF;
    END LOOP;
    -- The limit bounds the time that a very long text takes.
    guessing := guessing AND cardinality(typed) <= 200;
    IF guessing THEN
        known := ARRAY(SELECT w.word FROM streamer_data.words w WHERE w.word = ANY (stems || joined));
    END IF;

    FOR i IN 1 .. cardinality(typed) LOOP
        CONTINUE WHEN i = skip;
        meant := NULL;
        IF joined[i] = ANY (known) AND NOT streamer_data.is_known(stems[i] || ' ' || stems[i + 1])
        THEN
            meant := ARRAY[typed[i] || typed[i + 1]];
            skip := i + 1;
        ELSIF guessing AND tries < 6 AND stems[i] <> ALL (known)
            AND length(typed[i]) BETWEEN 3 AND 40
        THEN
            meant := streamer_data.stand_ins(typed[i], dictionary);
            tries := tries + 1;
            guessed := guessed + coalesce(cardinality(meant), 0);
        END IF;
        FOREACH spelling IN ARRAY coalesce(meant, typed[i:i]) LOOP
            word := CASE WHEN meant IS NULL THEN stems[i]
                         ELSE streamer_data.stem(spelling, dictionary) END;
            cues := array_append(cues, word);
            cues := array_append(cues, CASE
                WHEN previous IS NULL THEN '^' || word
                WHEN length(previous || word) = 2 AND octet_length(previous || word) >= 6
                THEN previous || word ELSE previous || ' ' || word
            END);
            IF spelling <> word THEN
                cues := array_append(cues, word || '=' || spelling);
            END IF;
            previous := word;
        END LOOP;
        IF i <= head_size THEN
            head_word := word;
        END IF;
    END LOOP;
    IF word IS NOT NULL THEN
        cues := cues || (word || '$') || (coalesce(head_word, word) || '!');
    END IF;
END $$;
